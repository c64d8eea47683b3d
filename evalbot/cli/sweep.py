from pathlib import Path

import click

from evalbot.cli.shared import fresh_option, requested, set_option
from evalbot.errors import EvalbotError, Invalid, listing


def _axes(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[tuple[str, str]]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} has no values. Write KEY=V1,V2.")
    return [(key, text) for key, _equals, text in (value.partition("=") for value in values)]


@click.command()
@click.argument("suite", required=False)
@click.option(
    "--grid",
    multiple=True,
    required=True,
    callback=_axes,
    metavar="KEY=V1,V2,...",
    help="The values to try for a scorer's option or a variant setting. Repeat it for each key.",
)
@click.option("--maximize", required=True, metavar="METRIC", help="Recommend the passing point where this is best.")
@set_option
@fresh_option
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Write sweep.json and sweep.svg to this folder."
)
def command(
    suite: str | None,
    grid: list[tuple[str, str]],
    maximize: str,
    overrides: dict[str, str],
    fresh: bool,
    out: Path | None,
) -> int:
    """Try a grid of settings, and recommend the best that passes the gate."""
    from evalbot.files.state import state_folder
    from evalbot.pipeline.sweep import not_measured, sweep
    from evalbot.records import EXIT_CODES
    from evalbot.report import sweep as report
    from evalbot.report.terminal import put

    if out:
        out.mkdir(parents=True, exist_ok=True)  # fail before any paid call
    try:
        with requested((suite,) if suite else (), overrides, fresh) as request:
            suites = request.load()
            if len(suites) > 1:
                raise Invalid(f"There are several suites: {listing(each.name for each in suites)}. Name one.")
            folder = out or state_folder(request.root)
            found = sweep(request, suites[0], grid, maximize)
    except (EvalbotError, KeyboardInterrupt) as error:
        if out:  # leave no earlier figures there
            reason = error if isinstance(error, EvalbotError) else EvalbotError("Interrupted.")
            report.write(not_measured(suite or "evalbot", maximize, reason), out)
        raise
    report.write(found, folder)
    put(report.text(found, folder))
    return EXIT_CODES[found.verdict]
