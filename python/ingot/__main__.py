"""The programs that the package carries. `python -m ingot` is `ingot`."""

import os
import signal
import sys
from typing import NoReturn

from ingot._native import PROGRAMS


def _become(name: str) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    program = str(PROGRAMS.resolve() / name)
    os.execv(program, [program, *sys.argv[1:]])


def ingot() -> NoReturn:
    _become("ingot")


def trtexec() -> NoReturn:
    _become("ingot-trtexec")


if __name__ == "__main__":
    ingot()
