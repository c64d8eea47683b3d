"""What a repository says about itself: its files, the keys that they use and its default branch."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from evalbot.change.commits import default_branch
from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.files.yaml import load
from evalbot.process.git import ask, git

_FOREIGN = {"node_modules", "site-packages", "venv", ".venv", "vendor", "build", "dist"}
_LARGEST_SOURCE = 500_000
_IMPORT = re.compile(r"^[ \t]*(?:from|import) (\.*)([\w.]*)(?: import (.*))?", re.MULTILINE)
_KEY = re.compile(r"\b[A-Z][A-Z0-9_]*_API_KEY\b")
_CLIENT = re.compile(r"""(?:\bimport |\bfrom |["'@])(anthropic|openai)\b|\b(anthropic|openai):\w""")


@dataclass
class Project:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Project":
        top = ask(folder, "rev-parse", "--show-toplevel")
        if not top:
            raise Invalid("There is no git repository here. Run `git init` first.")
        return cls(Path(top).resolve())

    @cached_property
    def files(self) -> list[str]:
        """The project's own files, committed or not, those nearest the root first."""
        names = git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        own = {name for name in names if _FOREIGN.isdisjoint(name.split("/")) and (self.root / name).is_file()}
        return sorted(own, key=lambda name: (name.count("/"), name))

    @cached_property
    def workflows(self) -> list[str]:
        return [name for name in self.files if re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", name)]

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.fullmatch(pattern, PurePosixPath(name).name)]

    def text(self, name: str) -> str:
        """Empty for a file that is missing, or too large to be hand-written."""
        path = self.root / name
        try:
            return path.read_text("utf-8-sig", "replace") if path.stat().st_size <= _LARGEST_SOURCE else ""
        except OSError:
            return ""

    def default_branch(self) -> str:
        branch = default_branch(self.root) or ask(self.root, "branch", "--show-current") or "main"
        return branch.removeprefix("origin/")

    def document(self, name: str) -> dict[str, Any]:
        """The mapping in a TOML, JSON or YAML file. Empty for a file that is missing or broken."""
        text = self.text(name)
        with suppress(Invalid, ValueError, RecursionError):
            if name.endswith(".toml"):
                return tomllib.loads(text)
            return mapping(json.loads(text) if name.endswith(".json") else load(Source(self.root / name, name), text))
        return {}

    def under(self, path: str) -> list[str]:
        """The files in a folder, or the one file that `path` is."""
        return [name for name in self.files if path in (".", name) or name.startswith(f"{path}/")]

    def imported(self, names: Iterable[str]) -> list[str]:
        """These files, and those of the project that they import, however indirectly."""
        own = set(self.files)
        found = list(dict.fromkeys(names))
        seen = set(found)
        for name in found:  # which grows
            new = own.intersection(_import_paths(name, self.text(name))) - seen
            seen |= new
            found += sorted(new)
        return found

    def keys(self, names: Iterable[str]) -> list[str]:
        """The API keys that these files and their imports name, or that the clients which they use will read."""
        text = "\n".join(map(self.text, self.imported(names)))
        return sorted({*_KEY.findall(text), *(f"{(a or b).upper()}_API_KEY" for a, b in _CLIENT.findall(text))})


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    """What may be written as a list, or as its only item."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _import_paths(name: str, text: str) -> Iterator[str]:
    """Every path that an import in this file could mean."""
    folder = posixpath.dirname(name)
    for path in re.findall(r"""(?:file://|["'](?=\.\.?/))([\w./-]+)""", text):
        stem = re.sub(r"\.[cm]?js$", "", target := posixpath.normpath(posixpath.join(folder, path)))
        yield from (target, *(stem + ending for ending in (".ts", ".js", ".mjs", ".tsx", "/index.ts", "/index.js")))
    if not name.endswith(".py"):
        return
    for dots, module, members in _IMPORT.findall(text):
        tops = [posixpath.join(folder, *[".."] * (len(dots) - 1))] if dots else [folder, "", "src"]
        for top, member in product(tops, ["", "__init__", *re.findall(r"\w+", members)]):
            yield posixpath.normpath(posixpath.join(top, *module.split("."), member)) + ".py"
