"""Runs the scorers' own checks on the head's scored rows."""

from collections.abc import Sequence

from evalbot.records import Alarm, Row
from evalbot.scorers.base import VariantRun
from evalbot.suite.model import Suite


def inspect(suite: Suite, rows: Sequence[Row], reruns: Sequence[Row] = ()) -> tuple[list[Alarm], list[str]]:
    """The alarms and the notes, variant by variant."""
    asked = {row.case for row in rows}
    cases = {case.id: case for case in suite.cases if case.id in asked}
    skipped = [case for case in (suite.whole or suite).cases if case.id not in asked]
    alarms, notes = [], []
    for variant in dict.fromkeys(row.variant for row in rows):
        own, again = ([row for row in some if row.variant == variant and row.case in cases] for some in (rows, reruns))
        for scorer in suite.spec.scorers:
            for said in scorer.inspect(VariantRun(variant, own, again, cases, skipped)):
                if isinstance(said, Alarm):
                    alarms.append(said)
                else:
                    notes.append(f"For `{variant}`: {said}" if variant else said)
    return alarms, notes
