"""The files that a suite's shell lines name. It is better to find too many than too few."""

import glob
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evalbot.suite.model import Suite

_WORD = r"""[^\s"'`;&|<>(){}=,:]+"""
_QUOTED = r""""([^"]+)"|'([^']+)'"""
_OWN_FOLDER = r"\$\{?(PWD|EVALBOT_CHECKOUT|GITHUB_WORKSPACE)\}?|\$\(pwd\)"
_MODULE = r"(?<!\S)-m\s*([\w.]+)|(?<![\w./])([\w.]+):[A-Za-z_]|\b(?:import|from) +([\w.]+)"
_CHANGE_OF_FOLDER = r"""(?<![\w-])(?:cd|pushd|-C|--prefix|--cwd|--dir|--directory|--app-dir)[ =]+["']?([^\s"';&|)]+)"""
_OUTSIDE = re.compile(
    r"""(?: (?P<home> ~ | \bHOME\b | \bhomedir\(\) ) | (?P<temporary> \bTMPDIR\b | \btmpdir\(\) ) | (?P<tmp> /tmp ) )
    (?P<rest> (?: [}\]"'`]* (?: / | \s*[,+]\s*["'`]/? ) [\w.-]+ )+ )""",
    re.VERBOSE,
)
"""As in `$HOME/.bot/cache` or `join(homedir(), ".bot", "cache")`."""
LARGEST_SCRIPT = 1_000_000
_PACKAGE_FILE = "package.json"
_RUNNERS = dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _PACKAGE_FILE) | {"make": "Makefile", "just": "justfile"}


def shell_lines(suite: Suite) -> list[str]:
    lines = (suite.spec.setup, suite.spec.start, suite.spec.stop, getattr(suite.target, "command", None))
    return [line for line in lines if line]


def mentioned_outside(root: Path, lines: Iterable[str], more: Iterable[Path] = ()) -> set[Path]:
    """The paths under HOME and in the temporary folder that these lines, their scripts or `more` files spell out."""
    texts = list(lines)
    for file in {*mentioned(root, texts), *more}:
        with suppress(OSError, ValueError):
            if file.suffix != ".py" and file.is_file() and file.stat().st_size < LARGEST_SCRIPT:
                texts.append(file.read_text())
    folders = {"home": Path.home(), "temporary": Path(tempfile.gettempdir()), "tmp": Path("/tmp")}
    found = set()
    for match in (match for text in texts for match in _OUTSIDE.finditer(text)):
        folder = next(folder for name, folder in folders.items() if match[name])
        found.add(folder.joinpath(*re.findall(r"[\w.-]+", match["rest"])))
    return found


def mentioned(root: Path, lines: Iterable[str]) -> set[Path]:
    """The files and folders in these lines, and in the shell scripts and tasks that they run. Not all of them exist."""
    found: set[Path] = set()
    waiting = [(root, line) for line in lines]
    seen = set(waiting)
    while waiting:
        folder, line = waiting.pop()
        for path in _paths(folder, re.sub(_OWN_FOLDER, ".", line)):
            if root.is_relative_to(path):  # as in `pip install .`, which would leave nothing to skip
                continue
            found.add(path)
            inner = {(start, text) for text in _lines_run(path, line) for start in (folder, path.parent)}
            waiting += inner - seen
            seen |= inner
    return found


def _paths(start: Path, line: str) -> set[Path]:
    folders = {Path(os.path.normpath(start / name)) for name in (".", *re.findall(_CHANGE_OF_FOLDER, line))}
    names = {*re.findall(_WORD, line), *map("".join, re.findall(_QUOTED, line))}
    names |= {_RUNNERS[name] for name in names & _RUNNERS.keys()}
    for module in map("".join, re.findall(_MODULE, line)):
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
            tasks = re.findall(r"^([\w.-]+) *:(?!=)(.*(?:\n[ \t].*)*)", path.read_text(), re.MULTILINE)
            yield from (f"make {text}" for name, text in tasks if name in words)
            variables = re.findall(r"^(?:export +)?(\w+) *[:?+]*=(.*)", path.read_text(), re.MULTILINE)
            yield from (f"make {text}" for name, text in variables if re.search(rf"[({{] *{name} *[)}}]", line))
        elif path.suffix in ("", ".sh", ".bash") and path.is_file():
            with path.open() as file:
                if path.suffix or re.match(r"#!.*sh\b", file.readline(200)):
                    yield re.sub(r"(?m)^\s*#.*", "", file.read())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # it is no such file after all
        return
