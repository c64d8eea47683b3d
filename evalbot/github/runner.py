"""Speaks to the Actions runner: workflow commands, outputs and the job summary."""

from pathlib import Path
from typing import Literal

from evalbot.report.escape import log


def annotate(level: Literal["error", "warning"], title: str, message: str) -> None:
    """Show a message in the log and at the top of the run's page."""
    title = _encoded(log(title)).replace(":", "%3A").replace(",", "%2C")
    print(f"::{level} title={title}::{_encoded(log(message))}", flush=True)


def mask(secret: str) -> None:
    print(f"::add-mask::{_encoded(secret)}", flush=True)


def append(path: Path | None, line: str) -> None:
    """Add to one of the runner's files, such as `GITHUB_OUTPUT`, if it gave one."""
    if path is not None:
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{line}\n")


def _encoded(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
