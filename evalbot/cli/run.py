from typing import Any

import click

from evalbot.cli.shared import judge_suites, run_options


@click.command()
@run_options
def command(**options: Any) -> int:
    """Run the working tree against the rules and the baseline."""
    return judge_suites(lambda _: None, **options)
