"""A card that is the CPU. It runs the very loop IR that a GPU would, warp by warp."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from rarefy.base.errors import InvalidError, NoMemoryError
from rarefy.compiler.backends.ptx import print_kernel
from rarefy.loops.builder import Builder
from rarefy.loops.statements import Declare
from rarefy.loops.types import WORDS
from rarefy.loops.values import cast
from rarefy.runtime import jit, linker

CALLS = "thread", "shuffle", "ballot", "match", "add_real", "add_whole", "swap"
MEETINGS = "@rarefy_shuffle(", "@rarefy_ballot(", "@rarefy_match("
MEMORY = 1 << 30  # bytes
MARGIN, POISON = 64, 0xA5


@cache
def _warps():
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("warps.c"), Path(folder, "warps.so")
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", source, "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    for name in (f"rarefy_{call}" for call in CALLS):
        linker.define(name, ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    library.launch.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int
    return library


class EmulatedCard:
    """New memory is poisoned, and a write just outside it is noticed when it is freed."""

    def __init__(self, number):
        self.number, self.name = number, f"cuda:{number}"
        self.functions, self.overruns, self._blocks = [], 0, {}

    def enter(self):
        return False

    def load(self, function):
        _warps()
        text = print_kernel(function).text  # which refuses what a GPU could not do
        self.functions.append(function)
        words = Builder().parameter("all_words", WORDS)
        unpacked = [Declare(p, cast(words[n], p.type)) for n, p in enumerate(function.parameters)]
        native = jit.load(function._replace(parameters=(words,), body=[*unpacked, *function.body]))
        return native, any(text.count(call) > 1 for call in MEETINGS)

    def launch(self, kernel, threads, words, stream):
        (native, meets), packed = kernel, np.array(words, np.int64)
        whole_warps = -(-threads // 32) * 32 + 32  # a block has threads that nobody asked for
        stuck = _warps().launch(native.address, whole_warps, packed.ctypes.data, meets)
        assert not stuck, "the lanes of a warp did not all make the same call"

    def allocate(self, size):
        if size > MEMORY:
            raise NoMemoryError(f"{self.name} is out of memory")
        block = np.full(size + 2 * MARGIN, POISON, np.uint8)
        self._blocks[block.ctypes.data + MARGIN] = block
        return block.ctypes.data + MARGIN

    def free(self, address, lent):
        block = self._blocks.pop(address)
        self.overruns += any((edge != POISON).any() for edge in (block[:MARGIN], block[-MARGIN:]))

    def clear(self, address, size, stream):
        ctypes.memset(address, 0, size)

    def copy(self, to, source, size, stream):
        ctypes.memmove(to, source, size)

    def upload(self, to, source, stream):
        ctypes.memmove(to, source.ctypes.data, source.nbytes)

    def download(self, to, source, stream):
        ctypes.memmove(to.ctypes.data, source, to.nbytes)

    def wait(self, stream):
        pass


@cache
def emulated(number):
    if number > 1:
        raise InvalidError(f"there is no device cuda:{number}: this machine has 2")
    return EmulatedCard(number)
