import os

import click

from evalbot.cli.shared import requested, set_option, suites_argument


@click.command()
@suites_argument
@set_option
def command(suites: tuple[str, ...], overrides: dict[str, str]) -> int:
    """Run the working tree, and bless it as the baseline."""
    from evalbot.pipeline.flow import bless
    from evalbot.records import EXIT_CODES
    from evalbot.report import terminal
    from evalbot.report.escape import log

    with requested(suites, overrides) as request:
        result, written = bless(request)
    terminal.show(result)
    click.echo()
    for path in written:
        click.echo(log(f"Wrote {os.path.relpath(path)}. Commit it."))
    if result.verdict == "error":
        click.echo("A suite that was not measured is not blessed.")
        return EXIT_CODES["error"]
    return 0
