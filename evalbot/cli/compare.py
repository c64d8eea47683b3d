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
@click.option("--base", metavar="REF", help="The branch or commit to compare with. [default: the default branch]")
@set_option
@out_option
@fresh_option
@dry_option
def command(
    suites: tuple[str, ...], base: str | None, overrides: dict[str, str], out: Path | None, fresh: bool, dry: bool
) -> int:
    """Compare the working tree with its merge base.

    SUITE is a name under evals/ or a path; with none, every suite runs.
    """
    from evalbot.pipeline.flow import compare
    from evalbot.running.revisions import merge_base

    if dry:
        with requested(suites, overrides, fresh) as request:
            return foresee(request, merge_base(request.root, base))

    def work() -> "Result":
        with requested(suites, overrides, fresh) as request:
            return compare(request, merge_base(request.root, base))

    return conclude(work, out)
