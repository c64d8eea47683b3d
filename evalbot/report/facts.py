"""The size, time and cost of a run, in words. Names are between backticks."""

import re
from collections.abc import Callable
from functools import partial
from statistics import median

from evalbot.errors import counted
from evalbot.gate.rows import over_limit
from evalbot.records import Run, SuiteResult, Usage
from evalbot.report.escape import clip
from evalbot.report.numbers import dollars, duration, price
from evalbot.report.values import NAME, name

_PRICED_VARIANTS = 8


def overview(suite: SuiteResult) -> str:
    """One line: cases, variants, the judge, and the commits, an answer's time and cost, and what the run paid."""
    sides = {"head": suite.head} | ({"base": suite.base} if suite.base else {})
    errors = any(row.error is not None for run in sides.values() for row in run.rows)
    variants = len({row.variant for row in suite.head.rows} - {None})
    repeats = suite.head.repeats
    ordinary = case_count(suite) - sum(bool(case.at_most) for case in suite.cases)
    parts = [
        counted(ordinary, "case") if ordinary else "",
        _hard_negatives(suite),
        counted(variants, "variant") if variants else "",
        counted(repeats, "repeat") if repeats > 1 else "",
        f"judge: {clip(suite.judge, 2 * NAME)}" if suite.judge and suite.head.rows else "",
        *(_side(label, run, errors) for label, run in sides.items()),
        counted(suite.reruns, "re-run") if suite.reruns else "",
        _beside_base("median answer", partial(_median_time, untimed=_untimed(suite)), suite),
        _beside_base("an answer costs", _answer_cost, suite),
        "" if suite.traffic else _spending(suite),
    ]
    return " · ".join(filter(None, parts))


def reach(suite: SuiteResult) -> str:
    """Behind the proxy: how much of the suite the change touches, and what that cost."""
    if not (traffic := suite.traffic):
        return ""
    if traffic.touched is None:
        what = f"The change alters {traffic.differing:,} of {counted(traffic.requests, 'model request')}"
    else:
        touched = f"{traffic.touched:,}" if traffic.touched else "none"
        what = f"The change touches {touched} of {counted(case_count(suite), 'case')}"
    return f"{what}. This run {_spending(suite) or 'paid for no call'}."


def variant_costs(suite: SuiteResult) -> str:
    """One line on what an answer of each variant takes on the head, less its judging. Empty with nothing to compare."""
    used: dict[str, list[Usage]] = {}
    for row in suite.head.rows:
        if row.variant is not None and row.usage and not row.fault:
            used.setdefault(row.variant, []).append(row.usage)
    used = {variant: some for variant, some in used.items() if any(usage.calls for usage in some)}
    if len(used) < 2:
        return ""
    parts = [
        f"{name(variant)} {_mean_cost(some, len(some))}" for variant, some in list(used.items())[:_PRICED_VARIANTS]
    ]
    if rest := len(used) - len(parts):
        parts.append(f"{rest:,} more")
    return f"Mean cost of an answer: {' · '.join(parts)}"


def case_count(suite: SuiteResult) -> int:
    return len(suite.cases) or len({row.case for row in suite.head.rows})


def _hard_negatives(suite: SuiteResult) -> str:
    if not (limits := {case.id: case.at_most for case in suite.cases if case.at_most}):
        return ""
    rows = [row for row in suite.head.rows if row.case in limits]
    missed = {row.case for row in rows if over_limit(row, limits[row.case])}
    caught = len({row.case for row in rows} - missed)
    return f"{'' if caught == len(limits) else f'{caught:,} of '}{counted(len(limits), 'hard negative')} caught"


def _beside_base(label: str, figure: Callable[[Run], str], suite: SuiteResult) -> str:
    """The head's figure, and the base's if it reads otherwise."""
    head = figure(suite.head)
    if not head:
        return ""
    base = figure(suite.base) if suite.base else ""
    return f"{label} {head}" if base in ("", head) else f"{label} {head} (base: {base})"


def _untimed(suite: SuiteResult) -> set[str]:
    """The cases with an answer that has no time, as a replay has none. They are left out on both sides alike."""
    runs = filter(None, (suite.head, suite.live_base))
    return {row.case for run in runs for row in run.rows if row.error is None and not row.seconds}


def _median_time(run: Run, untimed: set[str]) -> str:
    times = [row.seconds for row in run.rows if row.error is None and row.seconds > 0 and row.case not in untimed]
    return duration(median(times)) if times else ""


def _answer_cost(run: Run) -> str:
    """Where no call was seen, nothing is known of the cost."""
    used = [run.usage] if run.usage else [row.usage for row in run.rows if row.usage]
    answers = len(run.rows) if run.usage else len(used)
    return _mean_cost(used, answers) if answers and any(each.calls for each in used) else ""


def _mean_cost(used: list[Usage], answers: int) -> str:
    total = sum(used, Usage())
    if total.usd is None:
        return f"{(total.input_tokens + total.output_tokens) / answers:,.0f} tokens (price unknown)"
    return price(total.usd / answers)


def _spending(suite: SuiteResult) -> str:
    """What the run paid, which is less than the sides' sum where they shared a call or the cache had it."""
    paid = f"{counted(suite.spent.calls, 'call')} ({dollars(suite.spent.usd)})" if suite.spent.calls else "no call"
    reused = f", {suite.reused:,} reused from the cache" if suite.reused else ""
    return f"paid for {paid}{reused}" if suite.spent.calls or suite.reused else ""


def _side(label: str, run: Run, errors: bool) -> str:
    commit = ""
    if run.commit:
        commit = name(run.commit[:7] if re.fullmatch("[0-9a-f]{40,64}", run.commit) else run.commit)
    if run.blessed:
        commit = f"baseline of {commit}" if commit else "baseline"
    elif run.dirty:
        commit = f"working tree on {commit}" if commit else "working tree"
    counts = ""
    if errors:
        errored = sum(row.error is not None for row in run.rows)
        counts = f"{len(run.rows) - errored:,} scored, {errored:,} errored"
    words = f"{commit} ({counts})" if commit and counts else commit or counts
    return f"{label}: {words}" if words else ""
