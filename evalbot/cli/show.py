from pathlib import Path

import click

from evalbot.cli.shared import complete_case


@click.command()
@click.argument("case", shell_complete=complete_case)
@click.option("--from", "given", type=click.Path(path_type=Path), help="A result.json, or the folder that holds one.")
def command(case: str, given: Path | None) -> None:
    """Show one case of the last result in full."""
    from evalbot.pipeline.request import root_for
    from evalbot.report.case import text
    from evalbot.report.plain import put
    from evalbot.store.last import recall

    put(text(recall(root_for(()), given), case))
