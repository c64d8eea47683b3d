import os
from pathlib import Path

import click

from evalbot.cli.shared import fresh_option, requested, set_option, suites_argument


@click.command()
@suites_argument
@set_option
@fresh_option
def command(suites: tuple[str, ...], overrides: dict[str, str], fresh: bool) -> int:
    """Run the working tree, and bless it as the baseline."""
    from evalbot.files.stored import write_text
    from evalbot.pipeline.proposal import propose
    from evalbot.records import EXIT_CODES, worst
    from evalbot.report import terminal
    from evalbot.report.escape import log
    from evalbot.report.plain import put

    with requested(suites, overrides, fresh) as request:
        result, proposals = propose(request, by_person=True)
    terminal.show(result)
    put("")
    for proposal in proposals:
        path = os.path.relpath(request.root / proposal.baseline_path)
        if proposal.baseline:
            write_text(Path(path), proposal.baseline)
        unchanged = f"was not written. {proposal.refusal}" if proposal.refusal else "is up to date."
        put(log(f"Wrote {path}. Commit it." if proposal.baseline else f"{path} {unchanged}"))
    if result.verdict == "error":
        put("A suite that was not measured is not blessed.")
        return EXIT_CODES["error"]
    refused = {proposal.suite for proposal in proposals if proposal.refusal}
    return EXIT_CODES[worst(suite.verdict for suite in result.suites if suite.name in refused)]
