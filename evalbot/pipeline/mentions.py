"""The files that a suite's shell lines name. It only ever makes a suite run, so it may find too many."""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_WORD = re.compile(r"""[^\s"'`;&|<>(){}=,:]+""")
_QUOTED = re.compile(r""""([^"]+)"|'([^']+)'""")
_OWN_FOLDER = re.compile(r"\$\{?(PWD|EVALBOT_CHECKOUT|GITHUB_WORKSPACE)\}?|\$\(pwd\)")
_MODULE = re.compile(r"(?<!\S)-m\s*([\w.]+)|(?<![\w./])([\w.]+):[A-Za-z_]")
_CHANGE_OF_FOLDER = re.compile(
    r"""(?<![\w-])(?:cd|pushd|-C|--prefix|--cwd|--dir|--directory|--app-dir)[ =]+["']?([^\s"';&|)]+)"""
)
_PACKAGE_FILE = "package.json"
_RUNNERS = dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _PACKAGE_FILE) | {"make": "Makefile", "just": "justfile"}


def mentioned(root: Path, lines: Iterable[str]) -> set[Path]:
    """The files and folders in these lines, and in the shell scripts and tasks that they run. Not all of them exist."""
    found: set[Path] = set()
    waiting = [(root, line) for line in lines]
    seen = set(waiting)
    while waiting:
        folder, line = waiting.pop()
        for path in _paths(folder, _OWN_FOLDER.sub(".", line)):
            if root.is_relative_to(path):  # as in `pip install .`, which would leave nothing to skip
                continue
            found.add(path)
            inner = {(start, text) for text in _lines_run(path, line) for start in (folder, path.parent)}
            waiting += inner - seen
            seen |= inner
    return found


def _paths(start: Path, line: str) -> set[Path]:
    folders = {Path(os.path.normpath(start / name)) for name in (".", *_CHANGE_OF_FOLDER.findall(line))}
    names = {*_WORD.findall(line), *map("".join, _QUOTED.findall(line))}
    names |= {_RUNNERS[name] for name in names & _RUNNERS.keys()}
    for module in map("".join, _MODULE.findall(line)):
        stem = module.strip(".").replace(".", "/")
        names |= {f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py", "/__main__.py")}
    names = {name.lstrip("/") for name in names if "\0" not in name}  # what follows a variable, as in `$HERE/bot.py`
    names |= {name.partition("/")[2] for name in names if name.startswith("$")}
    paths = {folder / name for folder in folders for name in names}
    patterns = [name for name in names if "*" in name and name.strip("*/")]
    paths |= {folder / name for folder in folders for each in patterns for name in glob.glob(each, root_dir=folder)}
    return {Path(os.path.normpath(path)) for path in paths} - folders


def _lines_run(path: Path, line: str) -> Iterator[str]:
    """What a file runs when `line` calls it: all of a shell script, or the tasks that the line names."""
    words = set(line.split())
    try:
        if path.name == _PACKAGE_FILE:
            yield from (str(text) for name, text in json.loads(path.read_bytes())["scripts"].items() if name in words)
        elif path.name in _RUNNERS.values():
            tasks = re.findall(r"^([\w.-]+) *:(.*(?:\n[ \t].*)*)", path.read_text(), re.MULTILINE)
            yield from (f"make {text}" for name, text in tasks if name in words)
        elif path.suffix in ("", ".sh", ".bash") and path.is_file():
            with path.open() as file:
                if path.suffix or re.match(r"#!.*sh\b", file.readline(200)):
                    yield re.sub(r"(?m)^\s*#.*", "", file.read())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # it is no such file after all
        return
