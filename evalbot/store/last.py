"""The result of the last run on the command line, and what earlier ones hold on the cases that it left out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalbot.errors import Invalid, Unmeasured
from evalbot.files.source import Source
from evalbot.files.state import STATE_FOLDER, state_folder
from evalbot.files.stored import read_result, write_bytes
from evalbot.gate.passing import not_passed
from evalbot.records import Result, Row, Run, SuiteResult

_FILE = "result.json"
_PREVIOUS = "previous-result.json"
"""The last result, from when a run starts until one gives a result."""
_EARLIER = "earlier-results.json"


def set_aside(root: Path) -> None:
    """An older result must not pass for that of a run which is cut short."""
    with suppress(OSError):
        (root / STATE_FOLDER / _FILE).replace(root / STATE_FOLDER / _PREVIOUS)


def keep(root: Path, result: Result, every_suite: bool) -> None:
    """A convenience must not cost the verdict."""
    with suppress(OSError, Unmeasured):
        folder = state_folder(root)
        complete = every_suite and all(map(_ran_whole, result.suites))
        rest = [] if complete else list(_less(earlier(root), result.suites))
        if rest:
            write_bytes(folder / _EARLIER, replace(result, command=None, suites=rest).dumped)
        else:
            (folder / _EARLIER).unlink(missing_ok=True)
        (folder / _PREVIOUS).unlink(missing_ok=True)
        write_bytes(folder / _FILE, result.dumped)


def recall(root: Path, given: Path | None = None) -> Result:
    path = root / STATE_FOLDER if given is None else given
    path = path / _FILE if path.is_dir() else path
    if given is None and not path.is_file():
        raise Invalid("There is no result yet, or the last run gave none. Use `evalbot run`, or name one with --from.")
    return read_result(Source.under(root, path))


def latest(root: Path) -> list[SuiteResult]:
    """The suites of the last run, if it gave a result."""
    return recall(root).suites if (root / STATE_FOLDER / _FILE).is_file() else []


def earlier(root: Path) -> list[SuiteResult]:
    """The cases that the last run left out, and the failures that it did not check. A suite may come several times."""
    suites: list[SuiteResult] = []
    for path in (root / STATE_FOLDER / name for name in (_PREVIOUS, _EARLIER)):
        with suppress(Invalid):  # it is absent or damaged
            suites += read_result(Source.under(root, path)).suites
    return suites


def failed(root: Path) -> dict[str, set[str]]:
    """For each suite that has been run, the cases that did not pass when they were last run."""
    found: dict[str, set[str]] = {}
    for suite in (*latest(root), *earlier(root)):
        if suite.head.rows:
            found.setdefault(suite.name, set()).update(not_passed(suite))
    return found


def _ran_whole(suite: SuiteResult) -> bool:
    return bool(suite.head.rows) and not suite.partial


def _less(old: Sequence[SuiteResult], new: Sequence[SuiteResult]) -> Iterator[SuiteResult]:
    """A whole run of a suite also ends the memory of the cases that it no longer has."""
    whole = {suite.name for suite in new if _ran_whole(suite)}
    for suite in old:
        if suite.name not in whole:
            yield from _left_over(suite, [later for later in new if later.name == suite.name])


def _left_over(old: SuiteResult, new: Sequence[SuiteResult]) -> Iterator[SuiteResult]:
    """The cases of `old` that were not run again, and then the failures that the new runs did not check."""
    cases = {row.case for row in old.head.rows}
    again = cases & {row.case for suite in new for row in suite.head.rows}
    if kept := cases - again:
        yield _part(old, kept)
    if not again:
        return
    for suite in new:
        unchecked = _not_scored_again(_part(old, again), suite)
        if failing := set(not_passed(unchecked)):
            yield _part(unchecked, failing)


def _not_scored_again(old: SuiteResult, new: SuiteResult) -> SuiteResult:
    """What `old` holds on the metrics that `new` left out, such as the judge's."""
    skipped = {cell.metric for cell in new.cells if cell.status == "skipped" and cell.category is None}
    if new.live_base is None:  # no `run` could ever clear these
        skipped -= {metric.name for metric in old.metrics if metric.relative}
    rows = [_with_only(skipped, row) for row in old.head.rows]
    findings = [finding for finding in old.findings if finding.drop and finding.drop.metric in skipped]
    return replace(old, head=replace(old.head, rows=rows), findings=findings)


def _with_only(metrics: set[str], row: Row) -> Row:
    """The row's scores in these metrics. Its error is kept only if it concerns them."""
    scores = {name: score for name, score in row.scores.items() if name in metrics}
    unjudged = metrics - scores.keys() if row.fault else row.lost and metrics.issuperset(row.lost)
    return replace(row, scores=scores) if unjudged else replace(row, scores=scores, error=None, lost=())


def _part(suite: SuiteResult, kept: set[str]) -> SuiteResult:
    cases = [case for case in suite.cases if case.id in kept]
    base = _only(suite.base, kept) if suite.base else None
    return replace(
        suite, cases=cases, head=_only(suite.head, kept), base=base, cells=[], changes=[], labels=[], by_base=None
    )


def _only(run: Run, cases: set[str]) -> Run:
    return replace(run, rows=[row for row in run.rows if row.case in cases])
