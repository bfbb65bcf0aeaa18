"""Windows on x86-64."""

from __future__ import annotations

import ctypes
import msvcrt
import signal
import struct
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_void_p

from rarefy.base.caching import cached_property
from rarefy.loops.builder import Builder
from rarefy.loops.types import I32, I64
from rarefy.loops.values import Value, const
from rarefy.runtime.system.interface import Linking, System

assert sys.platform == "win32"  # elsewhere, mypy stops here

_kernel32, _advapi32 = ctypes.WinDLL("kernel32"), ctypes.WinDLL("advapi32")
_THIS_PROCESS, _OWN_TOKEN = c_void_p(-1), c_void_p(-4)
_SIGINT = const(I32, signal.SIGINT)

_MEMORY_FUNCTIONS = "calloc realloc free memcpy memmove memset"
_COMPLEX_MATH = "acos acosh asin asinh atan atanh cos cosh exp log pow sin sinh sqrt tan tanh"
_OTHER_MATH = (
    "atan2 cbrt ceil erf erfc exp2 expm1 floor fma fmod hypot ldexp lgamma log10 log1p log2 "
    "nextafter rint tgamma trunc"
)


class Windows(System):
    # llvmlite has no JITLink here. In the large code model any address is in reach.
    linking = Linking(jit_link=False, relocation="static", code_model="jitdefault")
    complex_in_memory = True

    def __init__(self) -> None:
        self.libc = ctypes.CDLL("ucrtbase")

    def symbols(self) -> dict[str, int]:
        # A search of the process may come first to the older msvcrt.dll, which has another heap.
        real = f"{_COMPLEX_MATH} {_OTHER_MATH}".split()
        names = [*_MEMORY_FUNCTIONS.split(), *real, *(f"{name}f" for name in real)]
        names += [f"c{name}" for name in _COMPLEX_MATH.split()]
        functions = {name: getattr(self.libc, name) for name in names if hasattr(self.libc, name)}
        functions |= {"hypotf": self.libc._hypotf, "sched_yield": _kernel32.SwitchToThread}
        functions["madvise"] = self.libc.abort  # never called, as there is no advice to give
        return {name: ctypes.cast(f, c_void_p).value or 0 for name, f in functions.items()}

    def cores(self) -> int:
        allowed, present = c_size_t(), c_size_t()
        _kernel32.GetProcessAffinityMask(_THIS_PROCESS, byref(allowed), byref(present))
        # A mask covers only one group of 64 cores, so it counts only if it was narrowed.
        return super().cores() if allowed.value == present.value else allowed.value.bit_count()

    def cache_sizes(self) -> dict[int, int]:
        size = c_uint32()
        _kernel32.GetLogicalProcessorInformation(None, byref(size))
        records = ctypes.create_string_buffer(size.value)
        _kernel32.GetLogicalProcessorInformation(records, byref(size))
        about_a_cache, for_instructions = 2, 1
        # Each record is a SYSTEM_LOGICAL_PROCESSOR_INFORMATION.
        return {
            level: size
            for relation, level, size, kind in struct.iter_unpack("<8xI4xB3xII4x", records.raw)
            if relation == about_a_cache and kind != for_instructions
        }

    def memory_limit(self) -> int:
        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its own size, then the memory's
        _kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])

    def use_huge_pages(self, address: int, size: int) -> None:
        """These take a privilege that users do not have."""

    def discard_pages(self, address: int, size: int) -> None:
        reset, read_write = 0x80000, 4
        _kernel32.VirtualAlloc(c_void_p(address), c_size_t(size), reset, read_write)

    def is_private(self, descriptor: int) -> bool:
        handle, owner, record = c_void_p(msvcrt.get_osfhandle(descriptor)), c_void_p(), c_void_p()
        of_a_file = only_the_owner = 1
        if _advapi32.GetSecurityInfo(
            handle, of_a_file, only_the_owner, byref(owner), None, None, None, byref(record)
        ):
            return False
        ours = owner and any(_advapi32.EqualSid(owner, c_void_p(s[0])) for s in self._identities)
        _kernel32.LocalFree(record)
        return bool(ours)

    @cached_property
    def _identities(self) -> list[ctypes.Array[c_void_p]]:
        """The user, and the owner of new files, which for an administrator is their group."""
        identities = []
        for token_user_or_owner in (1, 4):
            record = (c_void_p * 16)()  # the address of a SID, which follows it
            if _advapi32.GetTokenInformation(
                _OWN_TOKEN, token_user_or_owner, record, ctypes.sizeof(record), byref(c_uint32())
            ):
                identities.append(record)
        return identities

    def at_fork(self, **hooks: Callable[[], object]) -> None:
        """There is no fork."""

    def get_interrupt_action(self, code: Builder, action: Value) -> None:
        code.store(action, 0, code.call("PyOS_getsig", _SIGINT, returns=I64))

    def set_interrupt_action(self, code: Builder, action: Value) -> None:
        code.call("PyOS_setsig", _SIGINT, action[0], returns=I64)
