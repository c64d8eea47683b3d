"""The files that `--out` writes."""

from pathlib import Path

from evalbot.files.stored import write_bytes, write_result, write_text
from evalbot.pipeline import history
from evalbot.records import Result
from evalbot.report.answers import answers
from evalbot.report.junit import junit
from evalbot.report.markdown import comment
from evalbot.report.page import page
from evalbot.report.spreadsheet import spreadsheet
from evalbot.report.summary import ranked

PAGE = "report.html"
_FILES = ("result.json", "comment.md", PAGE, "junit.xml", "results.csv")


def prepare(folder: Path) -> None:
    """Make the folder, without an earlier run's files: a run that is killed must not leave their verdict behind."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)


def write(result: Result, folder: Path, root: Path | None = None) -> None:
    """`root` is the checkout whose history the page shows."""
    write_result(folder / "result.json", result)
    write_text(folder / "comment.md", comment(result, report_url=PAGE))
    suites = [(suite, answers(suite)) for suite in ranked(result)]
    histories = {suite.name: history.recent(root, suite.name) for suite in result.suites} if root else {}
    write_bytes(folder / PAGE, page(result, suites, histories))
    write_text(folder / "junit.xml", junit(suites))
    write_bytes(folder / "results.csv", spreadsheet(suites))
