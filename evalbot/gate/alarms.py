"""Alarms, which scorers raise about a whole run. No re-run clears one, and it replaces the findings on its metrics."""

from collections.abc import Iterator, Mapping, Sequence

from evalbot.gate.acceptance import BreachKeys, drop_breach
from evalbot.gate.checks import Check
from evalbot.gate.decisions import Decision
from evalbot.records import Alarm, Finding


def explained(check: Check, alarms: Sequence[Alarm]) -> bool:
    """Whether an alarm is about the check's metric and variant."""
    column = check.scope.column
    return any(column.metric.name in alarm.metrics and alarm.variant == column.variant.label for alarm in alarms)


def alarm_findings(alarms: Sequence[Alarm], confirmed: Mapping[Check, Decision], keys: BreachKeys) -> Iterator[Finding]:
    """Each case is a breach of its own, so that accepting one leak covers no other."""
    for alarm in alarms:
        breaches = []
        if alarm.check is not None:
            cases: Sequence[str | None] = alarm.cases or [None]
            breaches = [keys.breach("alarm", alarm.check, alarm.variant, case) for case in cases]
            breaches += [
                drop_breach(check, decision.drop, keys)
                for check, decision in confirmed.items()
                if explained(check, [alarm])
            ]
        message = f"For `{alarm.variant}`: {alarm.message}" if alarm.variant else alarm.message
        yield Finding(alarm.kind, message, list(alarm.cases), alarm.blocking, detail=alarm.detail, breaches=breaches)
