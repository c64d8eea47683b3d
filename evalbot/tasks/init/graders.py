"""The globs for a wrapped tool's `yardstick`: all that says what is right, and nothing that is measured."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from evalbot.tasks.init.draft import SCHEMA_FILE
from evalbot.tasks.init.project import Project
from evalbot.tasks.init.shell import inside

EVAL = re.compile(r"(?<![a-z])eval(s|uat(e|ions?))?(?![a-z])", re.IGNORECASE)
_OF_TESTS = re.compile(r"_*(tests?|testing|specs?|e2e|promptfoo|fixtures|graders?|scorers?|judges?)_*")
_DATA = re.compile(r"file://([\w./*-]+)|([\w./*-]+\.(?:jsonl?|csv|ya?ml)\b)")
_NO_GRADERS = ("README.md", "package.json", "pyproject.toml", "requirements*.txt")


def yardstick(project: Project, suite: str, tests: Sequence[str], measured: Sequence[str] = ()) -> list[str]:
    """`tests` are the files that the tool runs. Files beside the app's own are guarded by name, not by folder."""
    globs = _candidates(project, tests)
    loose = [name for name in tests if not _home(name)]
    folders = tuple(glob.removesuffix("**") for glob in globs if glob.endswith("/**"))
    kept = [glob for glob in globs if (glob in loose or glob not in measured) and not _is_within(glob, folders)]
    return [*kept, *(f"!{glob}" for glob in _spared(project, suite, folders, measured))]


def _candidates(project: Project, tests: Sequence[str]) -> list[str]:
    """Globs for the tests, their helpers, their data and pytest's settings."""
    helpers = [name for name in project.imported(tests) if _home(name) or _OF_TESTS.match(posixpath.basename(name))]
    data = [path for name in tests for path in named_in(project, name, project.text(name))]
    globs = [f"{home}/**" if (home := _home(name)) else name for name in [*tests, *helpers, *data]]
    if any(re.search(r"(^|/)test_.*\.py$|_test\.py$", name) for name in tests):
        globs += ["**/conftest.py", *project.named(r"\.?pytest\.(ini|toml)")]
    return list(dict.fromkeys(globs))


def _is_within(glob: str, folders: Sequence[str]) -> bool:
    return any(glob.startswith(folder) and glob != f"{folder}**" for folder in folders)


def _spared(project: Project, suite: str, folders: tuple[str, ...], measured: Sequence[str]) -> list[str]:
    """Globs for what lies in the guarded folders, and grades nothing."""
    guarded = [name for name in project.files if name.startswith(folders)]
    spared = [f"**/{name}" for name in _NO_GRADERS if any(PurePosixPath(file).match(name) for file in guarded)]
    spared += [name for name in measured if name.startswith(folders)]
    if "evals/" in folders:
        spared += [f"evals/{suite}/**", f"evals/{SCHEMA_FILE}"]
    return spared


def named_in(project: Project, file: str, text: str) -> list[str]:
    """The data files and globs that a text names, seen from the folder of `file` or from the root."""
    tops = (posixpath.dirname(file), "")
    paths = dict.fromkeys(inside(top, "".join(name)) for name in _DATA.findall(text) for top in tops)
    patterns = {path: re.compile(re.escape(path).replace(r"\*", ".*")) for path in paths}
    own = [name for name in project.files if not name.endswith(_NO_GRADERS)]
    return [path for path, pattern in patterns.items() if any(map(pattern.fullmatch, own))]


def _home(file: str) -> str | None:
    """The folder of evals that a file is in, else the folder of tests: `tests/llm` for `tests/llm/a/b.py`."""
    folders = file.split("/")[:-1]
    named = [n for n, name in enumerate(folders) if EVAL.search(name)]
    if named:
        return "/".join(folders[: named[0] + 1])
    tests = [n for n, name in enumerate(folders) if _OF_TESTS.fullmatch(name)]
    return "/".join(folders[: tests[0] + 2]) if tests else None
