"""The files that `--out` writes."""

from pathlib import Path

from evalbot.files.stored import write_result, write_text
from evalbot.records import Result
from evalbot.report.markdown import comment


def write(result: Result, folder: Path) -> None:
    write_result(folder / "result.json", result)
    write_text(folder / "comment.md", comment(result))
