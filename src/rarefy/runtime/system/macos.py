"""macOS. This follows Apple's manual pages, and has not been run there."""

from __future__ import annotations

import ctypes

from rarefy.runtime.system.posix import Posix

_CACHES = {1: "l1dcachesize", 2: "l2cachesize", 3: "l3cachesize"}


class MacOS(Posix):
    free_page_advice = 5  # MADV_FREE

    def cache_sizes(self) -> dict[int, int]:
        # Where cores differ, level 0 is the fastest kind, and the plain name is the slowest's.
        return {
            level: size
            for level, name in _CACHES.items()
            if (size := self._setting(f"hw.perflevel0.{name}") or self._setting(f"hw.{name}"))
        }

    def _setting(self, name: str) -> int:
        """0 if there is none. A value of 32 bits fills the low half."""
        value, size = ctypes.c_uint64(), ctypes.c_size_t(8)
        failed = self.libc.sysctlbyname(
            name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0)
        )
        return 0 if failed else value.value
