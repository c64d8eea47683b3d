"""One spelling for each category and tag of a suite. Users' code sees the cases, so their spelling is kept."""

from typing import TypeVar

from pydantic import BaseModel

from evalbot.files.spellings import in_one_spelling, spelling_notes, spellings
from evalbot.scorers.protocols import ByCategory
from evalbot.suite.cases import Cases
from evalbot.suite.spec import Spec

_Part = TypeVar("_Part", bound=BaseModel)


def unify_labels(spec: Spec, cases: Cases) -> tuple[Spec, list[str]]:
    """Respells the cases, and returns the spec with its rules and scorers in their spelling, and notes."""
    fixed: list[str] = []
    if any(isinstance(scorer, ByCategory) for scorer in spec.scorers):
        from evalbot.scorers.escalation.terms import METRICS

        fixed += METRICS
    unified, notes = in_one_spelling(list(cases.by_id.values()), fixed)
    cases.by_id = {case.id: case for case in unified}
    named = [name for rule in spec.gate for name in rule.category]
    named += [name for scorer in spec.scorers for name in scorer.categories or ()]
    changed = spellings(named, [*fixed, *(case.category for case in unified)])

    def respelled(part: _Part, key: str) -> _Part:
        names = getattr(part, key) or []
        meant = [changed.get(name, name) for name in names]
        return part if meant == names else part.model_copy(update={key: meant})

    gate = [respelled(rule, "category") for rule in spec.gate]
    scorers = [respelled(scorer, "categories") for scorer in spec.scorers]
    return spec.model_copy(update={"gate": gate, "scorers": scorers}), notes + spelling_notes(changed)
