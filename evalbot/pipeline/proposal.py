"""A run as the next baseline: what `evalbot baseline` writes, and what the baseline pull request holds."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.pipeline import history
from evalbot.pipeline.baseline import Baseline
from evalbot.pipeline.flow import run_against
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import blessed
from evalbot.records import Result
from evalbot.suite.load import suite_file
from evalbot.suite.model import BASELINE_FILE, HISTORY_FILE


@dataclass(frozen=True)
class Proposal:
    """One measured suite's new records. Paths are relative to the root."""

    suite: str
    baseline_path: str
    baseline: str | None
    """None if nothing changed."""
    history_path: str
    history: str
    """This run's line."""


def propose(request: Request) -> tuple[Result, list[Proposal]]:
    """Run the working tree against its baselines. A suite that was not measured gets no proposal."""
    suites = request.load()
    against = [blessed(suite) for suite in suites]
    result = run_against(request, suites, against)
    proposals = []
    for suite, old, measured in zip(suites, against, result.suites, strict=True):
        if measured.verdict != "error":
            new = Baseline.of(measured)
            same = old.baseline is not None and replace(old.baseline, commit=new.commit) == new
            folder = Path(os.path.relpath(suite.folder, suite.root))
            proposals.append(
                Proposal(
                    suite.name,
                    (folder / BASELINE_FILE).as_posix(),
                    None if same else new.text(),
                    (folder / HISTORY_FILE).as_posix(),
                    history.line(measured),
                )
            )
    return result, proposals


def only_records(root: Path, paths: Iterable[str]) -> bool:
    """Whether these are all suites' baselines and histories, which cannot change a score."""
    files = [root / path for path in paths]
    return all(file.name in (BASELINE_FILE, HISTORY_FILE) and suite_file(file.parent) for file in files)
