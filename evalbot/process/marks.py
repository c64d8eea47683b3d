"""Marks, by which a process and all its descendants are found again. `guest/janitor.py` says how."""

import os
import resource
import shutil
import sys
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from evalbot.process.guest import janitor

_RLIMIT_LOCKS = 10
_PRLIMIT = shutil.which("prlimit", path=os.defpath)
_MARKS_A_RUN = 2**30


def of_run(scratch: str) -> range:
    """All the marks of the run that has this scratch folder."""
    first = (zlib.crc32(os.fsencode(scratch)) + 1) * _MARKS_A_RUN
    return range(first, first + _MARKS_A_RUN)


class Mark(NamedTuple):
    number: int

    @classmethod
    def new(cls, scratch: str) -> Self:
        return cls(of_run(scratch)[int.from_bytes(os.urandom(4)) % _MARKS_A_RUN])

    def command(self, args: Sequence[str], variables: Mapping[str, str]) -> tuple[list[str], dict[str, Any]]:
        """The arguments and options with which `Popen` starts a process that has it."""
        options: dict[str, Any] = {"env": {**variables, "EVALBOT_MARK": str(self.number)}}
        if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
            return list(args), options
        # For a `preexec_fn`, Python has to copy its whole process, which takes ten times as long as this program does.
        if _PRLIMIT and shutil.which(args[0], path=variables.get("PATH", os.defpath)):
            return [_PRLIMIT, f"--locks={self.number}:", "--", *args], options
        limit = partial(resource.setrlimit, _RLIMIT_LOCKS, (self.number, resource.RLIM_INFINITY))
        return list(args), options | {"preexec_fn": limit}  # it runs no Python code, so it is safe beside threads

    def alive(self) -> bool:
        return bool(janitor.marked(range(self.number, self.number + 1)))

    def sweep(self) -> None:
        """End every process that has it."""
        janitor.sweep(range(self.number, self.number + 1))
