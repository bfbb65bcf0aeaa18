"""All that differs between operating systems. `OS` is the one that this process runs on."""

import sys

from rarefy.runtime.system.interface import System

OS: System
if sys.platform == "win32":
    from rarefy.runtime.system.windows import Windows

    OS = Windows()
elif sys.platform == "darwin":
    from rarefy.runtime.system.macos import MacOS

    OS = MacOS()
elif sys.platform == "linux":
    from rarefy.runtime.system.linux import Linux

    OS = Linux()
else:
    from rarefy.runtime.system.posix import Posix

    OS = Posix()
