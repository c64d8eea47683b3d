"""A suite's noise for a terminal."""

from collections.abc import Iterator
from statistics import fmean

from evalbot.errors import counted
from evalbot.report.escape import line
from evalbot.report.numbers import score
from evalbot.report.plain import IN_OUT, aligned, findings, label, more, paid, paragraphs
from evalbot.tasks.audit.noise.assessment import Noise, Spread
from evalbot.tasks.audit.noise.simulation import POWER

_ROWS, _FLAKY, _SCORES, _CHARS = 40, 15, 12, 2000


def text(noise: Noise) -> str:
    parts = [_top] if noise.verdict == "error" else [_top, _table, _flaky, _alarms, _reach, _advice]
    return paragraphs(part(noise) for part in parts)


def _top(noise: Noise) -> Iterator[str]:
    state = f"{'steady' if noise.steady else 'noisy'} in {noise.runs} runs of {counted(noise.cases, 'case')}"
    yield f"{line(noise.name)}: {'not measured' if noise.verdict == 'error' else state}{paid(noise.spent)}"
    yield from findings(noise.findings, _CHARS)
    yield from map(line, noise.notes)


def _table(noise: Noise) -> Iterator[str]:
    def row(each: Spread) -> list[str]:
        values = [fmean(each.means), min(each.means), max(each.means), each.deviation, each.tolerance, each.drop]
        return [label(each.metric, each.variant), *(score(value, metric=each.metric) for value in values)]

    grid = [["", "mean", "lowest", "highest", "std dev", "tolerance", "drop"], *map(row, noise.spreads[:_ROWS])]
    yield from aligned(grid if noise.smallest_share else [cells[:-1] for cells in grid])
    yield from more(len(noise.spreads) - _ROWS, "row", IN_OUT)


def _flaky(noise: Noise) -> Iterator[str]:
    if noise.flaky:
        yield counted(len({flaky.case for flaky in noise.flaky}), "flaky case")
    for flaky in noise.flaky[:_FLAKY]:
        scores = " ".join(f"{value:.3g}" for value in flaky.scores[:_SCORES])
        if len(flaky.scores) > _SCORES:
            scores += " …"
        yield f"- {label(flaky.case, flaky.variant, flaky.metric)}: {scores}"
    yield from more(len(noise.flaky) - _FLAKY, "score", IN_OUT)


def _alarms(noise: Noise) -> Iterator[str]:
    if rates := noise.unchanged:
        plain, gate = (round(rate * rates.pulls) for rate in (rates.plain, rates.gate))
        yield f"Of {rates.pulls} simulated pull requests that change nothing:"
        yield f"- a plain threshold fails {plain} ({rates.plain:.0%})"
        yield f"- this suite's gate fails {gate} ({rates.gate:.0%}), with {rates.calls - 1:.0%} more calls for re-runs"
    elif noise.steady:
        yield "No score varied, so a pull request that changes nothing shows no drop and needs no re-run."
    if noise.out_of_bounds:
        yield (
            f"{noise.out_of_bounds} of the {noise.runs} runs broke a `min`, `max`, `must_pass` or `at_most`. "
            "A `min` or `max` that is so near costs re-runs, and the others fail a pull request at once."
        )


def _reach(noise: Noise) -> Iterator[str]:
    if all(spread.tolerance is None for spread in noise.spreads):
        yield "No blocking rule has a tolerance, so no drop fails this suite. Add one under `gate`."
        return
    yield "The smallest drop that it detects:"
    if noise.steady:
        yield "- Any drop past the tolerance is caught."
    elif noise.smallest_share:
        yield (
            f"- If {noise.smallest_share:.0%} of all answers go wrong, it is caught at least {POWER:.0%} of the time. "
            "The table has it as `drop`."
        )
    else:
        yield f"- Even if every answer goes wrong, it is caught under {POWER:.0%} of the time."
    yield f"- {_one_broken(noise)}"


def _one_broken(noise: Noise) -> str:
    share = noise.broken_past_tolerance
    if share is None:
        return "No steady case can get worse, so there is none to break."
    if not share:
        return "One broken case is within the tolerance. To catch it, add a tolerance with `per: case`."
    rates = noise.broken
    caught = f"in {round(rates.gate * rates.pulls)} of {rates.pulls} simulations" if rates else "every time"
    if share < 1:
        some = f"about {min(max(share, 0.01), 0.99):.0%} of the steady cases"
        return f"One broken case is past the tolerance for {some}, and then caught {caught}."
    return f"One steady case that breaks is caught {caught}."


def _advice(noise: Noise) -> Iterator[str]:
    if noise.steady:
        yield "To detect smaller drops, lower `tolerance`."
    elif noise.unchanged:
        yield "To detect smaller drops, steady the flaky cases, add cases or raise `repeats`."
    if 0 < noise.simulated_cases < noise.cases:
        yield (
            f"The simulation took {noise.simulated_cases:,} of the {noise.cases:,} cases at random. "
            "The means of all of them vary less, so the whole suite can be expected to do better."
        )
    yield f"These are estimates from {noise.runs} runs, which miss cases that seldom slip. `--runs` takes more."
