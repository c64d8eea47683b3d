"""Finds the repository's own packages among the files that a side read from outside its checkout.

A library may share a name with a folder of the repository, so a name alone is never taken for a copy.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from evalbot.files.disk import content
from evalbot.running.checkout import Checkout

_IN_LIBRARY = re.compile(r".*/(?:site|dist)-packages(?=/)")
_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py")
_PROJECT_NAME = re.compile(rb"""\bname\s*=\s*["']?([\w.-]+)""")


class Copy(NamedTuple):
    """Some files of one package, and the folder of the repository that has the same package."""

    folder: Path
    """The one on the search path, such as `site-packages`."""
    source: Path
    """The head's counterpart of `folder`."""
    files: list[Path]
    """Those that were read, from `folder`."""
    certain: bool
    """It is installed under the name of the repository's project, or lies at the same place in another clone."""


def copies(read: Iterable[str], head: Checkout, sides: Iterable[Checkout]) -> Iterator[Copy]:
    packages: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for path in read:
        if folder := _search_folder(path):
            file = path[len(folder) + 1 :]
            packages[folder, file.partition("/")[0]].append(file)
    for (folder, name), inside in packages.items():
        found: list[tuple[tuple[bool, int], Copy]] = []
        for source in head.python_folders.get(name, ()):
            files = [Path(each) for each in sorted(inside) if Path(folder, each).is_file()]
            copy = Copy(Path(folder), source, files, _is_project(Path(folder), name, source, head.top))
            equal = max(_equal_files(copy, side) for side in sides)
            if copy.certain or equal:
                found.append(((copy.certain, equal), copy))
        if found:
            yield max(reversed(found), key=lambda each: each[0])[1]


def _search_folder(path: str) -> str | None:
    if library := _IN_LIBRARY.match(path):
        return library[0]
    if not path.endswith(".py"):
        return None
    return str(next(folder for folder in (*Path(path).parents, Path("/")) if not (folder / "__init__.py").exists()))


def _is_project(folder: Path, package: str, source: Path, top: Path) -> bool:
    place = source.relative_to(top).parts
    depth = len(folder.parts) - len(place)
    if depth > 0 and folder.parts[depth:] == place and Path(*folder.parts[:depth], ".git").exists():
        return True
    above = (each for each in (source, *source.parents) if each.is_relative_to(top))
    texts = (content(each / name) or b"" for each in above for name in _PACKAGING)
    declared = next((found[1].decode() for text in texts if (found := _PROJECT_NAME.search(text))), None)
    installed = (each for each in folder.glob("*-info") if _owns(each, package))
    return declared is not None and _normalised(declared) in (_normalised(e.name.partition("-")[0]) for e in installed)


def _owns(record: Path, package: str) -> bool:
    """Whether an installed project lists a package as one of its own."""
    listed = b"\n".join(content(record / name) or b"" for name in ("RECORD", "top_level.txt")).decode(errors="replace")
    return package.removesuffix(".py") in re.findall(r"^[^/.,\s]+", listed, re.MULTILINE)


def _normalised(project: str) -> str:
    return re.sub(r"[-_.]+", "_", project).lower()


def _equal_files(copy: Copy, side: Checkout) -> int:
    contents = ((content(copy.folder / file), content(side.own(copy.source / file))) for file in copy.files)
    return sum(bool(copied and copied.strip()) and copied == own for copied, own in contents)
