"""Runs a suite at each point of a grid. All the points share the target's answers and the judge's."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalbot.audit.grid import Axis, axes_of, picks
from evalbot.audit.sweep import Point, Sweep, concluded
from evalbot.errors import EvalbotError, Invalid, Unmeasured, counted, gist, suggest
from evalbot.files.values import canonical
from evalbot.gate.verdict import Comparison, Evidence, amended
from evalbot.pipeline.measure import no_cases
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, judges, sides_of, working_tree
from evalbot.process.tasks import wait_for
from evalbot.records import Finding, Metric, Run
from evalbot.redaction import redacted
from evalbot.running.inspection import inspect
from evalbot.running.scoring import Scoring
from evalbot.running.sides import Sides
from evalbot.suite.cases import Cases
from evalbot.suite.load import load
from evalbot.suite.model import Suite
from evalbot.targets.base import Call


@dataclass(frozen=True)
class _Plan:
    settings: dict[str, Any]
    suite: Suite
    """With the point's options, and its one variant."""
    overrides: dict[str, str]
    """What `--set` needs to give this suite."""


def sweep(request: Request, suite: Suite, grid: Sequence[tuple[str, str]], maximize: str) -> Sweep:
    suite.refuse_tool("`evalbot sweep`")
    read: dict[object, Cases] = {}
    plans = _plans(request, suite, axes_of(suite.spec, grid), read)
    _check_metric([plan.suite for plan in plans], maximize)
    if not suite.cases:
        raise Unmeasured(no_cases(suite))
    variants = {variant.label: variant for plan in plans for variant in plan.suite.variants}
    host = replace(plans[0].suite, variants=list(variants.values()))
    gateway, metrics = gateway_for(request, suite), dict[str, Metric]()

    async def work() -> tuple[list[Point], list[str]]:
        points = []
        async with sides_of(request, host, head, Against(), gateway) as sides:
            for model in {model for plan in plans for model in judges(plan.suite)}:
                gateway.check(model)
            sides.share()
            for index, plan in enumerate(plans):
                scoring = Scoring(sides.head, plan.suite)
                points.append(await _point(index, plan, sides, scoring))
                metrics.update({metric.name: replace(metric, fingerprint="") for metric in scoring.metrics})
        return points, sides.warnings

    with working_tree(request) as head:
        points, notes = wait_for(work())
    found = concluded(suite.name, points, list(metrics.values()), maximize)
    if suite.baseline_path.exists():
        notes.append("No point was compared with the baseline, which holds for the present settings only.")
    if found.recommended is not None:
        overrides = {**request.overrides, **plans[found.recommended].overrides}
        found = replace(found, command=replace(request, overrides=overrides).command("run"))
        try:
            load(suite.root, suite.folder, overrides, read)
        except Invalid as error:  # such as a rule on a variant that would be gone
            notes.append(f"The suite needs another edit to keep this variant alone. {gist(error)}")
    found = replace(found, notes=[*notes, *gateway.warnings], spent=gateway.spent)
    return redacted(found)


def not_measured(name: str, maximize: str, error: EvalbotError) -> Sweep:
    return redacted(Sweep(suite=name, verdict="error", maximize=maximize, notes=[error.message]))


def _plans(request: Request, suite: Suite, axes: Sequence[Axis], read: dict[object, Cases]) -> list[_Plan]:
    """Every point, so that a mistake in the last one is found before the first one runs."""
    # The suite's own values stay listed, since its rules may name them.
    widened = {axis.path: _list([*suite.spec.variants[axis.variant], *axis.values]) for axis in axes if axis.variant}
    loaded: dict[tuple[str, ...], Suite] = {}
    plans = []
    for pick in picks(axes):
        options = {axis.path: axis.texts[at] for axis, at in pick if not axis.variant}
        if (key := tuple(options.values())) not in loaded:
            loaded[key] = _loaded(request, suite, widened | options, read)
        chosen = {axis.variant: canonical(axis.values[at]) for axis, at in pick if axis.variant}
        variants = [
            variant
            for variant in loaded[key].variants
            if all(canonical(variant.settings[name]) == value for name, value in chosen.items())
        ]
        narrowed = {axis.path: _list([axis.values[at]]) for axis, at in pick if axis.variant}
        settings = {axis.name: axis.values[at] for axis, at in pick}
        plans.append(_Plan(settings, replace(loaded[key], variants=variants), narrowed | options))
    return plans


def _loaded(request: Request, like: Suite, settings: Mapping[str, str], read: dict[object, Cases]) -> Suite:
    try:
        suite = load(like.root, like.folder, {**request.overrides, **settings}, read)
    except Invalid as error:
        message = error.message
        for path in settings:
            message = message.replace(f"--set {path}", f"--grid {path}")
        raise Invalid(message, error.detail) from None
    for path in settings:
        if path not in suite.overridden:
            raise Invalid(f"--grid {path}: the suite has no such key. Check each step of the path.")
    return suite


def _list(values: Sequence[Any]) -> str:
    return json.dumps(list({canonical(value): value for value in values}.values()), ensure_ascii=False)


def _check_metric(suites: Sequence[Suite], name: str) -> None:
    declared = [scorer.metrics() for suite in suites for scorer in suite.spec.scorers]
    names = [metric.name for some in (*declared, suites[0].row_metrics()) for metric in some]
    if all(declared) and name not in names:  # some scorers name their metrics only as they score
        raise Invalid(f"--maximize {name}: the suite has no such metric. {suggest(name, names)}")


async def _point(index: int, plan: _Plan, sides: Sides, scoring: Scoring) -> Point:
    suite, [variant] = plan.suite, plan.suite.variants
    calls = [Call(case, variant, n) for case in suite.cases for n in range(suite.spec.repeats)]
    rows, _ = await sides.ask(calls, [])
    answered = [row for row in rows if row.error is None]
    await scoring.score(rows)
    comparison = Comparison(Evidence(suite.cases, scoring.metrics, suite.variants, Run(rows=rows)), suite.gate)
    result = comparison.result(suite.name, alarms=inspect(suite, rows)[0])
    found = []
    # Whatever `max_errors` allows: the point's own settings may be what keeps a row from being scored.
    if result.verdict != "error" and (unscored := [row for row in answered if row.error]):
        lead = f"{counted(len(unscored), 'answer')} could not be scored. On `{unscored[0].case}`:"
        found.append(Finding.unmeasured(unscored[0].error, lead, dict.fromkeys(row.case for row in unscored)))
    result = amended(result, found)
    overall = [cell for cell in result.cells if cell.category is None]
    return Point(index, plan.settings, result.verdict, overall, [replace(f, breaches=[]) for f in result.findings])
