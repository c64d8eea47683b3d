"""Where suites are, and what their files are called."""

import os
from collections.abc import Sequence
from pathlib import Path

from evalbot.errors import Invalid, legible, suggest

ARCHON_FILE, ARCHON_LABELS = "suite.json", "labels.json"
CASES, BATCH_FILE = "cases", "case.meta.yaml"
BASELINE_FILE = "baseline.json"
HISTORY_FILE = "history.jsonl"
CONTRADICTIONS_FILE = "contradictions.json"
SUITE_FILES = ("suite.yaml", "suite.yml", ARCHON_FILE)


def suite_file(folder: Path) -> Path | None:
    """A batch is a suite as it is, so one of its files stands in for a suite.yaml."""
    return _written_file(folder) or first_case_file(folder)


def _written_file(folder: Path) -> Path | None:
    return next((folder / name for name in SUITE_FILES if (folder / name).is_file()), None)


def is_archon(folder: Path) -> bool:
    return suite_file(folder) == folder / ARCHON_FILE


def default_suites(root: Path) -> list[Path]:
    return [folder for folder in sorted(root.glob("evals/*")) if _written_file(folder)]


def all_suites(top: Path) -> list[Path]:
    """Every suite under `top`, whichever project it belongs to."""
    found = []
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(set(folders) - {".git"})
        if (CASES in folders or set(SUITE_FILES).intersection(files)) and suite_file(Path(folder)):
            found.append(Path(folder))
    return found


def find_root(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has suites in `evals/` or is the top of a git checkout."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists() or default_suites(folder):
            return folder
    return None


def places_of(root: Path, name: str) -> list[Path]:
    """The folders that a suite's name or path may mean, the preferred first."""
    path = Path(name).parent if Path(name).name in SUITE_FILES else Path(name)
    return [root / "evals" / path, path, root / path]


def find_suites(root: Path, names: Sequence[str]) -> list[Path]:
    """The folders of the suites that `names` give by name or path; with none, all under `evals/`."""
    known = default_suites(root)
    if not names and not known:
        raise Invalid(f"There is no suite: no folder in {root / 'evals'} has a suite.yaml. Add one, or give a path.")
    folders = []
    for name in names:
        folder = next(filter(suite_file, places_of(root, name)), None)
        if folder is None:
            hint = suggest(name, (folder.name for folder in known))
            raise Invalid(f"`{name}` is neither a suite in evals/ nor a folder with a suite.yaml. {hint}")
        folders.append(folder.resolve())
    return list(dict.fromkeys(folders)) or known


def suite_name(root: Path, folder: Path) -> str:
    """Its path in the checkout, less a leading `evals/`."""
    if folder == root or not folder.is_relative_to(root):
        return legible(folder.name)
    return legible(folder.relative_to(root).as_posix().removeprefix("evals/"))


def first_case_file(folder: Path) -> Path | None:
    """None if the folder is no batch."""
    return min((folder / CASES).glob(f"*/{BATCH_FILE}"), default=None)
