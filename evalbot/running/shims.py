"""Keeps `guest/site` on PYTHONPATH where a user's line or script sets that variable, with no change to the line."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalbot.process.child import Environment
from evalbot.process.scratch import SITE

_SHIM = """#!/bin/sh
case ":$PYTHONPATH:" in *:{site}:*) ;; *) export PYTHONPATH={site}"${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
exec {program} "$@"
"""


def with_shims(where: Environment, folder: Path) -> Environment:
    """Puts a shim first on PATH for the side's Python, and for each of its scripts, such as `pytest`."""
    folder.mkdir()
    search = where.variables.get("PATH", os.defpath)
    for program in _python_programs(Path(where.python)):
        if shutil.which(program.name, path=search) == str(program):
            text = _SHIM.format(site=shlex.quote(str(SITE)), program=shlex.quote(str(program)))
            (folder / program.name).write_bytes(os.fsencode(text))
            (folder / program.name).chmod(0o755)
    return replace(where, variables={**where.variables, "PATH": f"{folder}{os.pathsep}{search}"})


def _python_programs(python: Path) -> Iterator[Path]:
    """None beside a version manager's `python`, which searches PATH itself and would find the shim again."""
    if _opening(python).startswith(b"#!"):
        return
    for program in python.parent.iterdir():
        opening = _opening(program)
        if b"python" in opening if opening.startswith(b"#!") else program.name.startswith("python"):
            yield program


def _opening(program: Path) -> bytes:
    """Enough for a script whose interpreter has a path too long for its first line."""
    try:
        with program.open("rb") as file:
            return b"\n".join(file.read(1024).split(b"\n")[:2])
    except OSError:
        return b""
