import click

from evalbot.cli.shared import suites_argument
from evalbot.errors import Invalid


@click.command()
@suites_argument
def command(suites: tuple[str, ...]) -> None:
    """Show each metric's trend, and the commits at which it moved."""
    from pathlib import Path

    from evalbot.pipeline.request import root_for
    from evalbot.report.escape import log
    from evalbot.report.plain import put
    from evalbot.report.trend import trend
    from evalbot.store import history
    from evalbot.suite.folders import HISTORY_FILE, find_suites, suite_name

    root = root_for(suites).resolve()

    def entries(path: Path) -> list[history.Entry]:
        lines = list(history.read(root, path))
        for fault in (line for line in lines if isinstance(line, Invalid)):
            click.echo(log(f"evalbot: left out {fault}"), err=True)
        return [line for line in lines if isinstance(line, history.Entry)]

    local = entries(history.local_path(root))
    for folder in find_suites(root, suites):
        name = suite_name(root, folder)
        histories = {
            f"{name} on the default branch": entries(folder / HISTORY_FILE),
            f"{name} in this checkout": [entry for entry in local if entry.suite == name],
        }
        blocks = ["\n".join(trend(title, runs)) for title, runs in histories.items() if runs]
        put(log("\n\n".join(blocks) or f"{name} has no history yet. Each `evalbot run` adds to it.") + "\n")
