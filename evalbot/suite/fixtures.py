"""A case's `good_output` and `bad_outputs`: outputs that its scorers must pass and must reject."""

from dataclasses import dataclass
from typing import Any

from evalbot.errors import suggest
from evalbot.files.validation import validated
from evalbot.files.values import parsed
from evalbot.options import Label, Options
from evalbot.records import Case
from evalbot.suite.model import Suite

GOLDEN = "good_output"


class _Negative(Options):
    output: Any
    label: Label | None = None
    fails: Label | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Fixture:
    case: Case
    label: str
    output: Any
    good: bool = False
    fails: str | None = None
    """The scorer, metric or stage that must reject it."""


def fixtures_of(suite: Suite) -> list[Fixture]:
    """Raises `Invalid` for one that is malformed."""
    found = []
    for case in (case for case in suite.cases if case.extra and not case.source):
        if GOLDEN in case.extra:
            found.append(Fixture(case, GOLDEN, case.extra[GOLDEN], good=True))
        written = parsed(case.extra.get("bad_outputs")) or []
        for index, entry in enumerate(written if isinstance(written, list) else [written]):
            found.append(_negative(suite, case, index, entry))
    return found


def _negative(suite: Suite, case: Case, index: int, entry: Any) -> Fixture:
    place = suite.places[case.id].at("bad_outputs", index)
    spelled_out = isinstance(entry, dict) and entry.keys() & _Negative.model_fields.keys()
    negative = validated(_Negative, entry if spelled_out else {"output": entry}, place)
    scorers = [scorer for scorer in (suite.whole or suite).spec.scorers if scorer.applies(case)]
    known = [name for scorer in scorers for name in scorer.gates()]
    if negative.fails and negative.fails not in known and all(scorer.metrics() for scorer in scorers):
        raise place.at("fails").error(f"`{negative.fails}` does not score this case. {suggest(negative.fails, known)}")
    return Fixture(case, negative.label or f"bad output {index + 1}", negative.output, fails=negative.fails)
