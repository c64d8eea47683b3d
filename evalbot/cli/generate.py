import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli.shared import fresh_option, requested
from evalbot.errors import Unmeasured, counted
from evalbot.files import limits

if TYPE_CHECKING:
    from evalbot.tasks.generate.run import Generated

_MOST_DROPPED = 20


@click.command()
@click.argument("spec", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--samples", type=click.IntRange(1, limits.CASES), default=1, metavar="N", help="How many cases to have in all."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write cases/ in this folder; by default, in the spec's.",
)
@fresh_option
def command(spec: Path, samples: int, out: Path | None, fresh: bool) -> int:
    """Have a model write documents that state a spec's facts, with their locations."""
    from evalbot.report.escape import log
    from evalbot.report.plain import put
    from evalbot.tasks.generate.run import generate

    out = out or spec.parent
    with requested((), {}, fresh) as request:
        result = generate(request, spec, samples, out)
    put(log("\n".join(_lines(result, out))))
    if lacking := samples - result.present - result.written:
        retry = f"{lacking:,} of {counted(samples, 'case')} could not be written. The same command tries those again."
        raise Unmeasured(retry, result.stopped)
    return 0


def _lines(result: "Generated", out: Path) -> Iterator[str]:
    from evalbot.report.numbers import dollars, tokens

    for case, reason in sorted(result.dropped.items())[:_MOST_DROPPED]:
        yield f"Dropped {case}, at {reason}"
    if len(result.dropped) > _MOST_DROPPED:
        yield f"Dropped {len(result.dropped) - _MOST_DROPPED:,} more."
    yield (
        f"Wrote {counted(result.written, 'case')} to {out / 'cases'}: {counted(result.documents, 'document')}, "
        f"{counted(result.locations, 'grounded location')}."
    )
    if result.present:
        yield f"Kept {counted(result.present, 'case')} from before. Raise --samples for more."
    spent = result.spent
    saved = f"; {result.reused:,} more from the cache" if result.reused else ""
    yield f"Made {counted(spent.calls, 'model call')} ({tokens(spent)}, {dollars(spent.usd)}){saved}."
    if result.written or result.present:
        yield f"To judge the locations, run: {shlex.join(['evalbot', 'run', str(out)])}"
