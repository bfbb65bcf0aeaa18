"""Mutate the MLIR test programs and load them: python tools/fuzz_mlir.py --seconds 600

Loading parses a program, checks its types and translates its kernels. With --run, a program that
loads is run too. Anything but a RarefyError is a failure, and its program is saved.
If mlir-opt is on the PATH, the programs are also taken as it rewrites them.
"""

import argparse
import collections
import contextlib
import io
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import rarefy as rf

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from mlir.regenerate import PROGRAMS  # noqa: E402
from mlir.rewritings import REWRITINGS, rewritten  # noqa: E402

TOKEN = re.compile(r'"[^"\n]*"|[%#@!^]?[\w.]+|\s+|.')
SHAPED = re.compile(r"(?:tensor|memref|vector)<[^<>]*>")
NUMBERS = ["0", "1", "-1", "2", "3", "64", "1.5", "1.0e999", "0x7F", "?", str(2**62), "9" * 30]
SCALARS = ["i1", "i8", "ui8", "i32", "i64", "index", "f16", "f32", "f64", "complex<f64>", "i7"]


class TooSlowError(BaseException):
    pass


def sort_of(token):
    """Tokens of one sort can stand for one another, so that a mutant often gets past the parser."""
    if token[0].isdigit():
        return "shape" if "x" in token else "number"
    if token[0].isalpha():
        return token.partition(".")[0] if "." in token else "word"
    return token[0] if len(token) > 1 else "mark"


class Mutator:
    def __init__(self, texts, rng):
        self.texts, self.rng = texts, rng
        sorts = collections.defaultdict(set)
        for token in TOKEN.findall("".join(texts)):
            sorts[sort_of(token)].add(token)
        sorts["number"] = NUMBERS
        sorts["word"].update(SCALARS)
        self.sorts = {sort: sorted(tokens) for sort, tokens in sorts.items()}
        self.types = sorted(set(SHAPED.findall("".join(texts))))

    def mutant(self):
        text = self.rng.choice(self.texts)
        changes = [self.character, self.line, self.retype, self.rename, *[self.token] * 3]
        for _ in range(self.rng.choice([1, 1, 1, 2, 3, 6])):
            text = self.rng.choice(changes)(text) or "\n"
        return text + "\n"

    def character(self, text):
        at, rng = self.rng.randrange(len(text)), self.rng
        new = rng.choice([*'<>()[]{}%#@!^"\\,:=-?*x.09 \n\0é²٣', "", "[" * 200, "9" * 5000])
        return text[:at] + new + text[at + rng.choice([0, 1, 1, 20]) :]

    def line(self, text):
        lines, donor = text.split("\n"), self.rng.choice([text, *self.rng.sample(self.texts, 1)])
        at = self.rng.randrange(len(lines))
        lines[at : at + self.rng.randrange(2)] = self.rng.choices(
            donor.split("\n"), k=self.rng.randrange(2)
        )
        return "\n".join(lines)

    def _pick(self, text):
        tokens = TOKEN.findall(text)
        at = self.rng.choice([n for n, token in enumerate(tokens) if token.strip()] or [0])
        sort = sort_of(tokens[at])
        local = [token for token in tokens if sort_of(token) == sort]
        return tokens, at, self.rng.choice(local if sort == "%" else self.sorts.get(sort, local))

    def token(self, text):
        tokens, at, new = self._pick(text)
        tokens[at] = self.rng.choice([new, new, new, "", f"{tokens[at]}, {new}"])
        return "".join(tokens)

    def rename(self, text):
        tokens, at, new = self._pick(text)
        return "".join(new if token == tokens[at] else token for token in tokens)

    def retype(self, text):
        """Change a type wherever it is written, which keeps the program consistent."""
        rng = self.rng
        if rng.random() < 0.3:
            return text.replace(rng.choice(["f64", "i32", "index"]), rng.choice(SCALARS))
        old = rng.choice(SHAPED.findall(text) or ["f64"])
        side = rng.choice(["?x", "0x", "1x", "*x", "", "2x2x"])
        return text.replace(old, rng.choice([rng.choice(self.types), re.sub(r"\d+x", side, old)]))


def attempt(text, run):
    try:
        module = rf.mlir.load(text)
        if run and "main" in module:
            with contextlib.redirect_stdout(io.StringIO()):
                module.main()
    except rf.RarefyError:
        return "refused"
    return "accepted"


def too_slow(*_):
    raise TooSlowError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run", action="store_true")
    options = parser.parse_args()
    texts = [path.read_text() for path in (*PROGRAMS, TESTS / "mlir/data/graph_network.mlir")]
    if shutil.which("mlir-opt"):
        variants = (rewritten(path, flags) for path in PROGRAMS for flags in REWRITINGS.values())
        texts += filter(None, variants)
    mutator = Mutator(texts, random.Random(options.seed))
    signal.signal(signal.SIGALRM, too_slow)
    counts, places = collections.Counter(), set()
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        text = mutator.mutant()
        signal.alarm(10)
        try:
            counts[attempt(text, options.run)] += 1
        except (Exception, TooSlowError) as error:
            # A mutated loop may rightly run for ever, but loading may not.
            if options.run and isinstance(error, TooSlowError):
                counts["stopped"] += 1
                continue
            counts["failed"] += 1
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (place := f"{last.filename}:{last.lineno}") not in places:
                places.add(place)
                with tempfile.NamedTemporaryFile("w", suffix=".mlir", delete=False) as saved:
                    saved.write(text)
                print(f"{saved.name}: {error!r:.200} at {place}", flush=True)
        finally:
            signal.alarm(0)
    print(f"{counts.total()} programs: " + ", ".join(f"{n} {k}" for k, n in sorted(counts.items())))
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
