"""The files that `--out` writes."""

from collections.abc import Iterator
from pathlib import Path

from evalbot.files.stored import write_bytes
from evalbot.files.values import utf8
from evalbot.records import Result
from evalbot.store import history

_RESULT, PAGE = "result.json", "report.html"
_REPORTS = ("comment.md", PAGE, "junit.xml", "results.csv")


def clear(folder: Path) -> None:
    """Remove an earlier run's files: a run that is killed must not leave their verdict behind."""
    for name in (_RESULT, *_REPORTS):
        (folder / name).unlink(missing_ok=True)


def write(result: Result, folder: Path, root: Path | None = None) -> None:
    """`root` is the checkout whose history the page shows."""
    write_bytes(folder / _RESULT, result.dumped)
    for name, content in zip(_REPORTS, _reports(result, root), strict=True):
        write_bytes(folder / name, content)


def _reports(result: Result, root: Path | None) -> Iterator[bytes]:
    """One at a time, since each may be as large as the result."""
    from evalbot.report import answers, junit, markdown, order, page, spreadsheet

    yield utf8(markdown.comment(result, report_url=PAGE))
    suites = [(suite, answers.answers(suite)) for suite in order.ranked(result)]
    histories = {suite.name: history.recent(root, suite.name) for suite in result.suites} if root else {}
    yield page.page(result, suites, histories)
    yield utf8(junit.junit(suites))
    yield spreadsheet.spreadsheet(suites)
