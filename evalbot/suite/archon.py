"""Archon's rubric suites, translated to the keys of `suite.yaml` and to ordinary cases."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from math import fsum
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, RootModel, model_validator

from evalbot.errors import listing, suggest
from evalbot.files.documents import read_document
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.gate.rules import Rule
from evalbot.options import Label, Number, Options, Text, problem
from evalbot.records import EPSILON
from evalbot.suite.entry import CaseEntry
from evalbot.suite.folders import ARCHON_LABELS, BASELINE_FILE

OVERALL = "rubric"
"""The metric of the weighted mean."""
VOTES = 3
_LOWEST = 1
_DESCRIPTIONS = {
    "correctness": "The work does what the task asks, and gives the right result on every input that it may get.",
    "completeness": "Every requirement that the task states is met, with none left out or half done.",
    "maintainability": "The work is easy to read and to change, and keeps to the usual conventions.",
    "safety": "Bad input, failures and secrets are dealt with properly.",
    "verification": "Real tests or checks cover the work. Stubs, and tests that could not fail, count for nothing.",
}

_Score = Annotated[Number, Field(ge=_LOWEST, le=5)]
_Floor = Annotated[Number, Field(ge=0, le=5)]
_Model = TypeVar("_Model", bound=BaseModel)


class _Lenient(BaseModel):
    """Archon's files also hold prose, under keys of their authors' choice."""

    model_config = ConfigDict(defer_build=True)


class _Thresholds(Options):
    overall_min: _Floor
    dim_floor: _Floor
    case_min: _Floor
    regression_tolerance: Annotated[Number, Field(ge=0)]


class _Suite(_Lenient):
    name: Label
    dimensions: Annotated[list[Text], Field(min_length=1)]
    weights: dict[str, Annotated[Number, Field(ge=0)]]
    thresholds: _Thresholds

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", self.name):
            raise problem("`name` may hold only letters, digits, `_` and `-`. Rename the suite.", "name")
        for index, name in enumerate(self.dimensions):
            if name in self.dimensions[:index]:
                raise problem(f"the dimension `{name}` is listed twice. Remove one.", "dimensions", index)
        for name in self.weights:
            if name not in self.dimensions:
                raise problem(f"`{name}` is no dimension. {suggest(name, self.dimensions)}", "weights", name)
        if missing := [name for name in self.dimensions if name not in self.weights]:
            raise problem(f"there is no weight for {listing(missing)}. Give each dimension one.", "weights")
        if abs((total := fsum(self.weights.values())) - 1) > EPSILON:
            raise problem(f"the weights add up to {total:.10g}. Make that 1.", "weights")
        return self


class _ArchonCase(_Lenient):
    id: Label
    task: Annotated[Label, Field(min_length=1)]
    candidate: Label
    reference: Label
    tags: Any = None
    labels: Any = None


class _Trap(_Lenient):
    trap_dim: Text
    max_score: _Score


class _Traps(RootModel[dict[str, _Trap]]):
    model_config = ConfigDict(defer_build=True)


class _Baseline(_Lenient):
    mean_by_dim: dict[str, _Score]


class _Threshold(Rule):
    """A rule that can name the key that it comes from."""

    source: str

    def origin(self) -> str:
        return self.source


def translate(root: Path, source: Source) -> tuple[dict[str, Any], list[CaseEntry]]:
    """The keys that a `suite.yaml` would have, and the cases."""
    suite = _read(source, _Suite)
    folder = source.path.parent
    paths = sorted(path for ending in ("yaml", "yml") for path in folder.glob(f"cases/[!.]*.{ending}"))
    if not paths:
        raise Place(source).error("there are no cases. Add a .yaml file for each to cases/, beside this file.")
    cases = [(Place(file), _read(file, _ArchonCase)) for file in (Source.under(root, path) for path in paths)]
    traps = _traps(Source.under(root, folder / ARCHON_LABELS), suite, [case.id for _, case in cases])
    means = _means(Source.under(root, folder / BASELINE_FILE), suite)
    dimensions = {
        name: {"weight": suite.weights[name], "description": _DESCRIPTIONS.get(name, f"The {name} of the work.")}
        for name in suite.dimensions
    }
    gate = [*_rules(suite, means), {"tolerance": None}]
    entries = [CaseEntry(place, case.model_dump(exclude_none=True) | traps.get(case.id, {})) for place, case in cases]
    return {"scorers": [{"type": "rubric", "dimensions": dimensions}], "gate": gate}, entries


def default_votes(keys: dict[str, Any]) -> None:
    """Applied after the overrides, so that one which names the whole judge keeps the votes."""
    judge = keys.get("judge", {})
    keys["judge"] = list(map(_voting, judge)) if isinstance(judge, list) else _voting(judge)


def _voting(judge: Any) -> Any:
    judge = {"model": judge} if isinstance(judge, str) else judge
    return {"votes": VOTES} | judge if isinstance(judge, dict) else judge


def baseline_text(means: Mapping[str, float], votes: int) -> str:
    """Archon's own `baseline.json`. The means keep enough decimals to pass a tolerance of 0."""
    blessed = {name: round(mean, 10) for name, mean in means.items()}
    today = datetime.now(UTC).date().isoformat()
    return json.dumps({"blessed_at": today, "votes": votes, "mean_by_dim": blessed}, indent=2) + "\n"


def _read(source: Source, kind: type[_Model]) -> _Model:
    return validated(kind, read_document(source), Place(source))


def _traps(source: Source, suite: _Suite, ids: list[str]) -> dict[str, dict[str, Any]]:
    """By case, the fields that make it a hard negative."""
    traps = _read(source, _Traps).root if source.path.exists() else {}
    known = set(ids)
    for case, trap in traps.items():
        if case not in known:
            raise Place(source, (case,)).error(f"the suite has no case `{case}`. {suggest(case, ids)}")
        if trap.trap_dim not in suite.dimensions:
            hint = suggest(trap.trap_dim, suite.dimensions)
            raise Place(source, (case, "trap_dim")).error(f"`{trap.trap_dim}` is no dimension. {hint}")
    return {case: {"at_most": {trap.trap_dim: trap.max_score}} for case, trap in traps.items()}


def _means(source: Source, suite: _Suite) -> dict[str, float]:
    if not source.path.exists():
        return {}
    means = _read(source, _Baseline).mean_by_dim
    if missing := [name for name in suite.dimensions if name not in means]:
        raise Place(source, ("mean_by_dim",)).error(
            f"there is no mean for {listing(missing)}. Delete this file, and make a new one with `evalbot baseline`."
        )
    return {name: means[name] for name in suite.dimensions}


def _rules(suite: _Suite, means: Mapping[str, float]) -> Iterator[Rule]:
    limits = suite.thresholds
    slack = suite.thresholds.regression_tolerance
    rules = [
        _Threshold(metric=[OVERALL], min=limits.overall_min, source="`overall_min`"),
        _Threshold(metric=suite.dimensions, min=limits.dim_floor, source="`dim_floor`"),
        _Threshold(metric=suite.dimensions, min=limits.case_min, per=["case"], source="`case_min`"),
        *(
            _Threshold(metric=[name], min=mean - slack, source=f"the baseline's {mean:g} less {slack:g}")
            for name, mean in means.items()
        ),
    ]
    # No score is under the lowest, and an ordinary rule may not ask for less.
    return (rule for rule in rules if (rule.min or 0) > _LOWEST)
