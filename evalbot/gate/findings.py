"""The findings on checks other than proven drops: broken bounds, and what could not be told."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalbot.errors import counted
from evalbot.gate.acceptance import BreachKeys, drop_breach
from evalbot.gate.bounds import Level
from evalbot.gate.checks import Bound, Check, grouped, widest
from evalbot.gate.decisions import Decision
from evalbot.gate.reference import Reference
from evalbot.gate.rules import DEFAULT_TOLERANCE
from evalbot.gate.wording import apart, movement, subject, within
from evalbot.records import EPSILON, Finding


def broken_bounds(levels: Mapping[Check, Level], reference: Reference, keys: BreachKeys) -> Iterator[Finding]:
    """One finding for each bound of each rule in each column, worded for the cell that is furthest out."""

    def bound_of(check: Check) -> Bound:
        bound = check.rule.broken_bound(levels[check].value)
        assert bound
        return bound

    def distance(check: Check) -> float:
        return abs(levels[check].value - bound_of(check)[1])

    for group in grouped(levels, lambda check: (check.scope.column, bound_of(check), id(check.rule))):
        group.sort(key=lambda check: (check.scope.case is not None, -distance(check)))
        lead = group[0]
        kind, limit = bound_of(lead)
        message = _out_of_bounds(group, levels[lead], (kind, limit)) + _reference_too(group, reference)
        slack = DEFAULT_TOLERANCE * (lead.scope.column.metric.span or abs(limit))
        breaches = [keys.breach(kind, limit, *check.scope.name, size=distance(check), slack=slack) for check in group]
        yield Finding("bound", message + ".", _cases_out_of_bounds(group, limit), lead.rule.blocking, breaches=breaches)


def unconfirmed_drops(decisions: Mapping[Check, Decision], why: str, keys: BreachKeys) -> Iterator[Finding]:
    """Findings on the drops whose re-runs were cut short. Such a drop is reported as not measured."""
    for group in grouped(decisions, lambda check: check.rule.blocking):
        lead = widest(group)
        scope = lead.scope
        cases = dict.fromkeys(case for check in [lead, *group] for case in decisions[check].cases)
        moved = "went from {} to {}".format(*movement(scope)) if lead.broken else "differed in some cases"
        message = f"{subject(scope)}{within(scope)} {moved}, and the re-runs could not tell whether that is noise."
        breaches = [drop_breach(check, max(0.0, check.scope.drop), keys) for check in group]
        yield Finding("unmeasured", f"{message} {why}".strip(), list(cases), lead.rule.blocking, breaches=breaches)


def unclear_bounds(checks: Iterable[Check], why: str, keys: BreachKeys) -> Iterator[Finding]:
    """Findings on the bounds whose re-runs were cut short, and that are therefore neither met nor broken."""
    for group in grouped(checks, lambda check: check.rule.blocking):
        scope = group[0].scope
        message = f"{subject(scope)}{within(scope)} is too near its bound for so few runs to tell. {why}"
        breaches = [keys.breach("unclear", *check.scope.name) for check in group]
        yield Finding("unmeasured", message, blocking=group[0].rule.blocking, breaches=breaches)


def without_value(checks: Iterable[Check]) -> Iterator[Finding]:
    """Rules on cells that nothing measured."""
    for group in grouped(checks, lambda check: (check.scope.column.metric, check.rule.blocking)):
        scope = group[0].scope
        yield unchecked(f"{subject(scope)}{within(scope)}", group[0].rule.blocking)


def unchecked(what: str, blocking: bool, fix: str = "Add cases that it applies to, or change the rule.") -> Finding:
    return Finding("bound", f"Nothing measured {what}, so the rule on it cannot hold. {fix}", blocking=blocking)


def _out_of_bounds(group: Sequence[Check], level: Level, bound: Bound) -> str:
    scope, rule = group[0].scope, group[0].rule
    kind, limit = bound
    message = f"{subject(scope)} is {apart(level.value, limit)[0]}{within(scope)}"
    if abs(level.value - (scope.measure.head or 0)) > EPSILON:  # the table shows another value
        message += f" on average over {level.runs} runs"
    message += f", {'under the minimum' if kind == 'min' else 'over the maximum'} of {limit:g}"
    if origin := rule.origin():
        message += f" ({origin})"
    if len(group) > 1:
        message += f", as it is in {counted(len(group) - 1, 'other case' if scope.case else 'other cell')}"
    return message


def _reference_too(group: Sequence[Check], reference: Reference) -> str:
    lead = group[0]
    if lead.scope.column.metric.relative:
        return ""
    means = [check.scope.measure.base for check in group]
    if all(mean is not None and lead.rule.broken_bound(mean) for mean in means):
        return f". The {reference.name} breaks this too ({means[0]:.3f})"
    return ""


def _cases_out_of_bounds(group: Sequence[Check], limit: float) -> list[str]:
    """The cases that break the bound by themselves, sorted by their drop and then by their distance from it."""
    rule, column = group[0].rule, group[0].scope.column
    scores = column.head.values
    covered = {case for check in group for case in check.scope.cases}
    cases = {case for case in covered if case in scores and rule.broken_bound(scores[case])}
    cases |= {check.scope.case for check in group if check.scope.case}
    return sorted(cases, key=lambda case: (-column.drop(case), -abs(scores[case] - limit), case))
