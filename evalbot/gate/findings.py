"""Broken checks as sentences: one for each cause, not one for each cell."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from evalbot.errors import counted, listing
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.bounds import Level
from evalbot.gate.checks import Bound, Check, Scope
from evalbot.gate.drops import Decision
from evalbot.gate.rules import DEFAULT_TOLERANCE, BrokenCaseRule, OneReplyRule
from evalbot.records import EPSILON, Breach, Drop, Finding

_LONGEST_LABEL = 60
_NO_TRADE = {
    "halved": " Other cases got better, but that does not make up for half of the score here.",
    "lopsided": " Other cases got better, but a fair shuffle does not explain a fall like this.",
}


def regressions(confirmed: Mapping[Check, Decision], against: str, keys: BreachKeys) -> Iterator[Finding]:
    """The largest drop first. Variants that got worse on the same cases have one cause.

    `against` names the other side.
    """

    def size(check: Check) -> float:
        return _share(check.scope, check.scope.drop if check.broken else confirmed[check].drop)

    def blamed(check: Check) -> Sequence[str]:
        return confirmed[check].cases or worse_cases(check.scope)

    def leading(group: Sequence[Check]) -> Check:
        """Each metric and variant is taken at its widest, and of those the largest drop leads."""
        widest = (
            min(alike, key=lambda check: (not check.broken, _narrowness(check), -check.scope.drop))
            for alike in _grouped(group, lambda check: check.scope.column)
        )
        return max(widest, key=lambda check: (check.broken, size(check)))

    causes: defaultdict[Hashable, list[Check]] = defaultdict(list)
    for group in _grouped(confirmed, lambda check: (check.scope.column.variant.label, check.rule.blocking)):
        causes[frozenset(case for check in group for case in blamed(check)), group[0].rule.blocking] += group
    for lead, group in sorted(((leading(group), group) for group in causes.values()), key=lambda each: -size(each[0])):
        alike = [check for check in group if check.scope.column is lead.scope.column]
        drop = Drop(lead.scope.column.metric.name, _fall(lead, against, confirmed[lead]), size(lead))
        named = dict.fromkeys(case for check in [lead, *alike, *group] for case in blamed(check))
        decision = confirmed[lead]
        said = _extent(lead, group, decision) + _proof(decision, lead) + _why_no_trade(lead, group, decision)
        yield Finding(
            "regression",
            drop.words + said + _others(lead, group),
            list(named),
            lead.rule.blocking,
            breaches=[drop_breach(check, confirmed[check].drop, keys) for check in group],
            drop=drop,
        )


def unconfirmed(open_: Mapping[Check, Decision], why: str, keys: BreachKeys) -> Iterator[Finding]:
    """Drops that re-runs could neither prove nor clear. They are no regression, and no pass."""
    for group in _grouped(open_, lambda check: check.rule.blocking):
        lead = min(group, key=lambda check: (not check.broken, _narrowness(check), -check.scope.drop))
        scope, cases = lead.scope, dict.fromkeys(case for check in [lead, *group] for case in open_[check].cases)
        moved = "went from {} to {}".format(*_movement(scope)) if lead.broken else "differed in some cases"
        message = f"{_subject(scope)}{_within(scope)} {moved}, and the re-runs could not tell whether that is noise."
        breaches = [drop_breach(check, max(0.0, check.scope.drop), keys) for check in group]
        yield Finding("unmeasured", f"{message} {why}".strip(), list(cases), lead.rule.blocking, breaches=breaches)


def drop_breach(check: Check, drop: float, keys: BreachKeys) -> Breach:
    return keys.breach("tolerance", check.rule.tolerance, *check.scope.name, size=drop, slack=check.rule.tolerance or 0)


def _proof(decision: Decision, check: Check) -> str:
    said = ""
    if decision.rounds:
        rounds = counted(decision.rounds, "round")
        said = f" Over the planned run and {rounds} of re-runs, it was worse by {decision.drop:.3g} on average."
    elif decision.held:
        worse, runs = decision.held
        subject = f"{len(decision.cases):,} cases were" if decision.cases[1:] else f"`{decision.cases[0]}` was"
        part = f", which explains {decision.drop:.3g} of the drop" if decision.drop < 0.9 * check.scope.drop else ""
        said = f" {subject} worse in {worse:,} of {runs:,} re-runs{part}."
    return said


def _narrowness(check: Check) -> tuple[bool, ...]:
    return check.scope.case is not None, check.scope.label is not None, check.scope.category is not None


def _share(scope: Scope, drop: float) -> float:
    """A drop in a few cases counts for their part of the suite. An open range ends at the larger of the two means."""
    column, measure = scope.column, scope.measure
    span = column.metric.span or max(abs(measure.base or 0.0), abs(measure.head or 0.0), abs(drop), EPSILON)
    return drop / span * sum(case in column.head.values for case in scope.cases) / max(len(column.head.values), 1)


def _fall(lead: Check, against: str, decision: Decision) -> str:
    scope, (before, after) = lead.scope, _movement(lead.scope)
    far = f"from {before}{against} to {after}" if lead.broken else f"by {decision.drop:.3g}"
    return f"{_subject(scope)}{_within(scope)} {'fell' if scope.column.metric.sign > 0 else 'rose'} {far}"


def _extent(lead: Check, group: Sequence[Check], decision: Decision) -> str:
    """What follows the `_fall`: the categories where it shows, and the rule."""
    if isinstance(lead.rule, BrokenCaseRule | OneReplyRule):
        others = len({check.scope.case for check in group} - {None, lead.scope.case})
        return f", and {counted(others, 'other case')} broke too." if others else "."
    scope, tolerance = lead.scope, lead.rule.tolerance or 0.0
    message = "" if lead.broken else ", which luck in other cases hid from the table"
    parts = [
        c.scope for c in group if c.scope.column is scope.column and c.scope.category not in (None, scope.category)
    ]
    hardest = max(parts, key=lambda part: part.drop, default=scope)
    if scope.category is None and lead.broken and hardest.drop > scope.drop + EPSILON:
        message += f", most in `{hardest.category}` ({' to '.join(_movement(hardest))})"
    message += f". The tolerance is {tolerance:g}"
    if max(scope.drop, decision.drop) <= tolerance + EPSILON:
        message += f", and the base is already {scope.measure.drift:.3g} worse than the baseline"
    message += "."
    if parts and scope.category is not None:
        message += f" It got worse in {listing(dict.fromkeys(str(part.category) for part in parts), 3)} too."
    return message


def _why_no_trade(lead: Check, group: Sequence[Check], decision: Decision) -> str:
    if any(isinstance(check.rule, OneReplyRule) for check in group):
        return " The head gives one reply to every case, so this is no trade."
    if decision.no_trade:
        return _NO_TRADE[decision.no_trade]
    return " A case that passed now fails, and nothing was mended." if isinstance(lead.rule, BrokenCaseRule) else ""


def _others(lead: Check, group: Sequence[Check]) -> str:
    columns, own = [check.scope.column for check in group], lead.scope.column
    metrics = dict.fromkeys(each.metric.name for each in columns if each.metric is not own.metric)
    labels = dict.fromkeys(str(each.variant.label) for each in columns if each.variant.label != own.variant.label)
    others = [listing(names, 4) for names in (metrics, labels) if names]
    return f" {others[0]} got worse as well{f', and so did {others[1]}' if others[1:] else ''}." if others else ""


def bounds(levels: Mapping[Check, Level], against: str, keys: BreachKeys) -> Iterator[Finding]:
    def bound(check: Check) -> Bound | None:
        return check.rule.broken_bound(levels[check].value)

    for group in _grouped(
        levels, lambda c: (c.scope.column.variant.label, c.scope.column.metric, bound(c), id(c.rule))
    ):
        lead = group[0]
        broken = bound(lead)
        assert broken
        kind, limit = broken
        group.sort(key=lambda c: (c.scope.case is not None, -abs(levels[c].value - limit)))
        scope, (value, runs) = group[0].scope, levels[group[0]]
        noisy = abs(value - (scope.measure.head or 0)) > EPSILON
        message = (
            f"{_subject(scope)} is {apart(value, limit)[0]}{_within(scope)}{f' on average over {runs} runs' * noisy}, "
            f"{'under the minimum' if kind == 'min' else 'over the maximum'} of {limit:g}"
        )
        if origin := lead.rule.origin():
            message += f" ({origin})"
        if len(group) > 1:
            message += f", as it is in {counted(len(group) - 1, 'other case' if scope.case else 'other cell')}"
        befores = [check.scope.measure.base for check in group]
        if not scope.column.metric.relative and all(b is not None and lead.rule.broken_bound(b) for b in befores):
            message += f". The {against} breaks this too ({befores[0]:.3f})"
        values = scope.column.head.values
        cases = {c for check in group for c in check.scope.cases if c in values and lead.rule.broken_bound(values[c])}
        cases |= {check.scope.case for check in group if check.scope.case}
        ranked = sorted(cases, key=lambda case: (-scope.column.drop(case), -abs(values[case] - limit), case))
        slack = DEFAULT_TOLERANCE * (scope.column.metric.span or abs(limit))
        breaches = [
            keys.breach(kind, limit, *c.scope.name, size=abs(levels[c].value - limit), slack=slack) for c in group
        ]
        yield Finding("bound", message + ".", ranked, lead.rule.blocking, breaches=breaches)


def unclear(checks: Iterable[Check], why: str, keys: BreachKeys) -> Iterator[Finding]:
    """Bounds that re-runs were cut short on are neither met nor broken."""
    for group in _grouped(checks, lambda check: check.rule.blocking):
        scope = group[0].scope
        message = f"{_subject(scope)}{_within(scope)} is too near its bound for so few runs to tell. {why}"
        breaches = [keys.breach("unclear", *check.scope.name) for check in group]
        yield Finding("unmeasured", message, blocking=group[0].rule.blocking, breaches=breaches)


def drifted(scope: Scope, drift: float, runs: int) -> str:
    subject = _subject(scope)
    return (
        f"The base's {subject} is {abs(drift):.3g} {'worse' if drift > 0 else 'better'} than in the last {runs} "
        "recorded runs of the default branch. A recent merge or the model's provider may have changed it. That is not "
        "this change's doing, and has no part in the verdict."
    )


def blind(checks: Iterable[Check]) -> Iterator[Finding]:
    for group in _grouped(checks, lambda check: (check.scope.column.metric, check.rule.blocking)):
        scope = group[0].scope
        yield unchecked(f"{_subject(scope)}{_within(scope)}", group[0].rule.blocking)


def unchecked(subject: str, blocking: bool, fix: str = "Add cases that it applies to, or change the rule.") -> Finding:
    return Finding("bound", f"Nothing measured {subject}, so the rule on it cannot hold. {fix}", blocking=blocking)


def worse_cases(scope: Scope) -> list[str]:
    drops = {case: drop for case in scope.cases if (drop := scope.column.drop(case)) > 0}
    return sorted(drops, key=lambda case: -drops[case])


def apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers with three decimals, or as many more as it takes to tell them apart."""
    digits = next((n for n in range(3, 10) if f"{first:.{n}f}" != f"{second:.{n}f}"), 3)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _movement(scope: Scope) -> tuple[str, str]:
    before = scope.measure.base or 0.0
    return apart(before, before + (scope.measure.delta or 0.0))


def _subject(scope: Scope) -> str:
    variant = scope.column.variant.label
    return f"`{scope.column.metric.name}`{f' for `{variant}`' if variant else ''}"


def _within(scope: Scope) -> str:
    if scope.case is not None:
        return f" on case `{scope.case}`"
    if scope.label is not None:
        label = scope.label if len(scope.label) <= _LONGEST_LABEL else f"{scope.label[:_LONGEST_LABEL]}…"
        return f" in the cases that expect {listing([label])}"
    return "" if scope.category is None else f" in `{scope.category}`"


def _grouped(checks: Iterable[Check], key: Callable[[Check], Hashable]) -> Sequence[list[Check]]:
    groups = defaultdict(list)
    for check in checks:
        groups[key(check)].append(check)
    return list(groups.values())
