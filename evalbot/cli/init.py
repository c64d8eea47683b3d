from pathlib import Path
from typing import Any

import click


@click.command()
@click.option("--python", metavar="FILE:FUNCTION", help="Measure this function.")
@click.option("--command", metavar="LINE", help="Measure this command, which reads stdin and prints its answer.")
@click.option("--prompt", metavar="FILE", help="Measure this prompt.")
@click.option("--input", "inputs", metavar="TEXT", multiple=True, help="The input of a first case. May be repeated.")
@click.option("--cases", metavar="FILE", help="Take the target's first cases from this export of logs.")
@click.option("--job", metavar="FILE:JOB", help="Gate the evals that this job of a workflow runs.")
@click.option("--action", metavar="OWNER/REPO[@REF]", help="Where the workflow gets evalbot's action.")
def command(**choices: Any) -> None:
    """Write a first suite and the workflow, overwriting nothing.

    With no target, it gates the evals that the repository's workflows or scripts already run, and runs nothing. A
    function or command that you name is called, and its answers become what the cases expect.
    """
    from evalbot.redaction import redacted
    from evalbot.report.escape import log
    from evalbot.report.plain import put
    from evalbot.tasks.init.init import Choices, init

    init(Path.cwd(), Choices(**choices), lambda text: put(log(redacted(text))))
