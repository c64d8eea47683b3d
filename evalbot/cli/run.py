from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli.shared import conclude, out_option, requested, set_option, suites_argument

if TYPE_CHECKING:
    from evalbot.records import Result


@click.command()
@suites_argument
@set_option
@out_option
def command(suites: tuple[str, ...], overrides: dict[str, str], out: Path | None) -> int:
    """Run the working tree against the rules and the baseline."""
    from evalbot.pipeline.flow import run

    def work() -> "Result":
        with requested(suites, overrides) as request:
            return run(request)

    return conclude(work, out)
