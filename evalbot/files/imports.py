"""The files of a checkout that some Python files import, found without running them."""

import ast
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path


def with_imports(root: Path, files: Iterable[str]) -> set[str]:
    """`files`, and every path at which an import of theirs may be found, whether or not a file is there."""
    found = {os.path.normpath(file) for file in files}
    tops = {Path(), Path("src"), *(folder for file in found for folder in Path(file).parents)}
    waiting = list(found)
    while waiting:
        file = Path(waiting.pop())
        for level, parts in _imports(root / file):
            for folder in file.parents[level - 1 : level] if level else tops:
                new = set(_modules(folder, parts)) - found
                found |= new
                waiting += new
    return found


def _imports(path: Path) -> Iterator[tuple[int, list[str]]]:
    """For each name that is imported: its leading dots, and its parts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names)


def _modules(folder: Path, parts: list[str]) -> Iterator[str]:
    yield str(folder / "__init__.py")
    for part in parts:
        folder /= part
        yield from (f"{folder}.py", str(folder / "__init__.py"))
