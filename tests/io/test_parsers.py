"""The quick parsers may pass on a file, but never disagree with the exact one."""

import gzip
import io
import itertools
import random

import numpy as np
import pytest

from rarefy.base.errors import RarefyError
from rarefy.io import body as bodies
from rarefy.io import native_screen, parse
from rarefy.io.entries import COMPLEX, INTEGER, PATTERN, REAL, UNSIGNED, Body, join
from rarefy.io.screen import is_plain

REALS = ["7", "-12.5", ".5", "-.25e3", "3.", "1E+2", "6.02e-23", "0.30000000000000004", "-0"]
SLIPS = [*"0123456789..--++eE  \t\n\n,dx%\0", "e999", "9" * 20, "inf", "0" * 140, " " * 140]


def plain_text(rng, body):
    def line():
        words = [str(rng.randint(1, bound)) for bound in body.bounds]
        values = ["7", "0", "123456789012"] if body.field.whole else REALS
        return rng.choice([" ", " ", "\t", "  "]).join(
            words + rng.choices(values, k=body.field.numbers)
        )

    return "".join(line() + "\n" for _ in range(body.count))


def as_lists(entries):
    return [column.tolist() for column in (*entries.coords, entries.values)]


@pytest.mark.parametrize("field", [REAL, INTEGER, UNSIGNED, COMPLEX, PATTERN], ids=lambda f: f.name)
def test_quick_parsers_agree_with_the_exact_one(field):
    rng = random.Random(field.name)
    for trial in range(160):
        rank = rng.choice([2, 2, 3] + [0] * (field != PATTERN))
        body = Body((300,) * rank, field, rng.randint(1, 9), 0)
        text = plain_text(rng, body)
        assert is_plain(text.encode(), body)
        for _ in range(slips := trial % 4):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *SLIPS]) + text[at + rng.randint(0, 1) :]
        try:
            exact = as_lists(parse.parse_by_line(text, body, itertools.count(1)))
        except RarefyError:
            exact = None
        quick = [parse.parse_as_table(text, body)]
        if rank != 3:
            quick.append(bodies.read_with_scipy(io.BytesIO(text.encode()), body))
        for entries in quick:
            assert slips or entries is not None, text
            assert entries is None or as_lists(entries) == exact, text


@pytest.mark.parametrize("field", [REAL, INTEGER, COMPLEX, PATTERN], ids=lambda f: f.name)
def test_the_screens_agree_wherever_a_slip_falls_in_a_word(field):
    body = Body((300, 300), field, 12, 0)
    text = plain_text(random.Random(field.name), body)
    for at in range(len(text)):
        for slip in sorted({*SLIPS, "\r", "\xb5", "0" * 63, " " * 63}):
            data = (text[:at] + slip + text[at:]).encode("latin-1")
            assert native_screen.is_plain(data, body) == is_plain(data, body), data


def test_a_small_file_compiles_no_screen(read_text, monkeypatch):
    monkeypatch.delattr(native_screen, "_compiled")
    assert read_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3.5").nnz == 1


def test_parts_of_a_file_parse_on_their_own():
    body = Body((300, 300), REAL, 20, 0)
    lines = plain_text(random.Random(0), body).splitlines(keepends=True)
    parts = [
        parse.parse_entries("".join(lines[at : at + 7]), body, itertools.count(at + 1))
        for at in (0, 7, 14)
    ]
    assert as_lists(join(parts)) == as_lists(
        parse.parse_by_line("".join(lines), body, itertools.count(1))
    )


@pytest.fixture
def long_lines(monkeypatch):
    """A file of many blocks, long enough for SciPy to be tried first."""
    monkeypatch.setattr(bodies, "BLOCK", 100)
    monkeypatch.setattr(bodies, "FEED", 100)
    monkeypatch.setattr(bodies, "MANY", 10)
    header = ["%%MatrixMarket matrix coordinate real general", "200 200 200"]
    return header + [f"{i} {i} {i}.5" for i in range(1, 201)]


@pytest.mark.parametrize("line", ["150 150 150.5", "150 150 1.505D2", "% note\n150 150 150.5"])
def test_a_long_file(read_text, long_lines, line):
    long_lines[151] = line
    assert np.array_equal(read_text("\n".join(long_lines)).values, np.arange(1, 201) + 0.5)


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_of_a_long_file(read_text, long_lines, monkeypatch, name, mark, end):
    if end != "\r":
        monkeypatch.delattr(bodies, "entry_blocks")  # these must not need the slower parser
    data = (mark + end.join([long_lines[0], "% 5 \xb5m", *long_lines[1:]])).encode()
    tensor = read_text(gzip.compress(data) if name.endswith(".gz") else data, name)
    assert np.array_equal(tensor.values, np.arange(1, 201) + 0.5)


@pytest.mark.parametrize("line", ["9 9 1,5", "9 9 1 5", "9 9.5", "9 201 1", "9 9 1e999", "9 9 1e"])
@pytest.mark.parametrize("number", [152, 202, 203])
def test_a_fault_deep_in_a_long_file_gets_its_line(read_text, long_lines, line, number):
    long_lines[number - 1 : number] = [line]
    with pytest.raises(RarefyError, match=f"line {number}: "):
        read_text("\n".join(long_lines))


def test_an_interrupt_is_not_swallowed():
    class Interrupted(io.BytesIO):
        def read(self, size):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bodies.read_with_scipy(Interrupted(), Body((3, 3), REAL, 1, 0))
