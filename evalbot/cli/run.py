from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli.shared import (
    conclude,
    dry_option,
    foresee,
    fresh_option,
    out_option,
    requested,
    set_option,
    suites_argument,
)

if TYPE_CHECKING:
    from evalbot.records import Result


@click.command()
@suites_argument
@set_option
@out_option
@fresh_option
@dry_option
def command(suites: tuple[str, ...], overrides: dict[str, str], out: Path | None, fresh: bool, dry: bool) -> int:
    """Run the working tree against the rules and the baseline."""
    from evalbot.pipeline.flow import run

    if dry:
        with requested(suites, overrides, fresh) as request:
            return foresee(request, None)

    def work() -> "Result":
        with requested(suites, overrides, fresh) as request:
            return run(request)

    return conclude(work, out)
