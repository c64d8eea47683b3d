from pathlib import Path

import click

from evalbot.cli.shared import requested, set_option, suites_argument
from evalbot.errors import EvalbotError


@click.command()
@suites_argument
@click.option("--noise", is_flag=True, help="Run the working tree against itself, to see what the suite can detect.")
@click.option(
    "--runs",
    type=click.IntRange(2, 100),
    metavar="N",
    help="How many runs to make. By default 5, or 3 if they repeat exactly.",
)
@set_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write noise.json to this folder.")
def command(suites: tuple[str, ...], noise: bool, runs: int | None, overrides: dict[str, str], out: Path | None) -> int:
    """Check the suite itself."""
    if not noise:
        raise click.UsageError("`--noise` is needed, as in: evalbot audit --noise")
    from evalbot.pipeline.noise import noise_of, not_measured
    from evalbot.records import EXIT_CODES
    from evalbot.report import noise as report
    from evalbot.report.terminal import put

    if out:
        out.mkdir(parents=True, exist_ok=True)  # fail before any paid call
    done = []
    try:
        with requested(suites, overrides) as request:
            for suite in request.load():
                done.append(noise_of(request, suite, runs))
    except (EvalbotError, KeyboardInterrupt) as error:
        if out:  # leave no earlier figures there
            reason = error if isinstance(error, EvalbotError) else EvalbotError("Interrupted.")
            report.write([*done, not_measured("evalbot", reason)], out)
        raise
    if out:
        report.write(done, out)
    put("\n\n".join(map(report.text, done)))
    return max((EXIT_CODES[each.verdict] for each in done), default=0)
