"""The plan for a `results` target, whose cases, variants and metrics only a run of the tool tells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from evalbot.calls import HEAD
from evalbot.errors import Unmeasured, counted, gist, listing, suggest
from evalbot.files.spellings import folded, in_one_spelling
from evalbot.files.values import as_text, canonical
from evalbot.gate.rules import Rule, selects
from evalbot.importers.base import Imported, assumptions, nothing_gated, scorer_of, ungated, with_ranges
from evalbot.pipeline import undone
from evalbot.pipeline.base_copies import BaseCopies, CopiesSide
from evalbot.pipeline.plan import Plan
from evalbot.records import ROW_METRICS, Case, Finding, Metric, Row, Variant
from evalbot.running.answers import Answers
from evalbot.running.app import App
from evalbot.running.files import content
from evalbot.running.sides import LiveSide, ToolSide
from evalbot.running.tool import run_tool
from evalbot.running.yardstick import Yardstick
from evalbot.store.model_swap import Swap, find_swap
from evalbot.store.pairing import Measured, alike, losses
from evalbot.suite.differences import Difference, of_cases


async def with_first_runs(plan: Plan, answers: Answers) -> Plan:
    """Run the tool on each side, and keep what it gave as that side's planned run."""
    assert answers.turns
    head, *others = apps = [side.app for side in plan.sides if side.app]
    edited, copies = plan.edited_files, None
    if edited and others and not edited.finding.accepted:
        try:  # before the head's run leaves anything in the working tree
            copies = BaseCopies.lay_out(head, others[0], edited.names, answers.turns)
        except Unmeasured as error:
            plan = _asking_consent(plan, error)
    first = await answers.turns.run({app: partial(run_tool, app) for app in apps})
    new, old = first[head], next((first[app] for app in others if app in first), None)
    if copies and old:
        try:
            run = await copies.first_run(new)
            doubt = await _undone(plan, copies, old, run, new)
            return _with_doubt(_with_copies(plan, answers, new, old, copies, run), doubt)
        except Unmeasured as error:
            plan = _asking_consent(plan, error)
    return _planned(plan, answers, new, old)


def _with_copies(plan: Plan, answers: Answers, new: Imported, old: Imported, copies: BaseCopies, run: Imported) -> Plan:
    """The base's yardstick judges the `run` with its own files, so the change may leave them behind."""
    assert plan.edited_files and plan.base_yardstick
    names, consent = plan.edited_files
    held = replace(plan, head=LiveSide(copies.app, ()), yardstick=plan.base_yardstick, base_yardstick=None)
    held = _planned(held, apart := answers.apart(), run, old)
    held = replace(held, head=CopiesSide(copies, held.head))
    done = (
        f"It edits {counted(len(names), 'file')} of the suite's `yardstick`: {listing(names)}. "
        "So its code was also tested with those files as the base has them."
    )
    own = _planned(plan, answers, new, old, only_alike=True)
    return replace(
        own,
        base_yardstick=held.yardstick,
        with_base_copies=(held, apart),
        differences=[*plan.differences, Difference(done), *of_cases(held.yardstick.cases, own.yardstick.cases)],
        findings=[finding for finding in plan.findings if finding is not consent],
    )


async def _undone(plan: Plan, copies: BaseCopies, base: Imported, held: Imported, own: Imported) -> str | None:
    """Why the base's copies may have undone a change to the app, and not only to its tests."""
    if _only_moves(plan):
        return None
    before, after = _measured(held, _swapped(own, held)), _measured(own, {})
    if undone.nothing_compared(before, after):
        return "None of its own cases has a score that can be compared with the base's."
    compared = {case for case, asked in before.cases.items() if after.cases.get(case) == asked}
    named = {name for rule in plan.yardsticks[-1].suite.spec.gate for name in rule.metric}
    gated = [metric for metric in held.metrics if metric.span or metric.name in named]
    if worse := undone.worse_replacements(held, own, compared, gated):
        return worse
    if cases := await copies.steady(undone.other_answers(base, held, own), held, own):
        return f"Its own files change the answers to {counted(len(cases), 'case')}: {listing(cases)}."
    return None


def _only_moves(plan: Plan) -> bool:
    """Whether the edited `yardstick` files have the contents that they had, under other names."""
    assert plan.edited_files
    names, roots = plan.edited_files.names, [side.app.root for side in plan.sides if side.app]
    new, old = ({name: text for name in names if (text := content(root / name)) is not None} for root in roots)
    return new.keys().isdisjoint(old) and sorted(new.values()) == sorted(old.values())


def _with_doubt(plan: Plan, doubt: str | None) -> Plan:
    if not doubt:
        return plan
    assert plan.edited_files
    own, consent = plan.yardstick, plan.edited_files.finding
    message = (
        f"The base's copies of {listing(plan.edited_files.names)} may undo a change to the app, which is then not "
        f"measured. {doubt} Move prompts and code out of the `yardstick` files, or accept this if only tests changed."
    )
    breach = own.keys.breach("undone", consent.breaches[0].key)  # which holds a hash of those files
    finding = Finding("unmeasured", message, blocking=consent.blocking, breaches=[breach])
    return replace(plan, yardstick=replace(own, findings=[*own.findings, finding]))


def _asking_consent(plan: Plan, error: Unmeasured) -> Plan:
    assert plan.edited_files
    consent = plan.edited_files.finding
    message = f"{consent.message} Its code could not be tested with the base's copies. {gist(error)}"
    told = replace(consent, message=message, detail=error.detail)
    return replace(plan, findings=[told if finding is consent else finding for finding in plan.findings])


def _planned(plan: Plan, answers: Answers, new: Imported, old: Imported | None, only_alike: bool = False) -> Plan:
    """With `only_alike`, an edited case counts as a new one, and a missing one is no finding."""
    head_app, *others = [side.app for side in plan.sides if side.app]
    ran, notes = {row.case for row in new.rows}, [*new.notes]
    cases, ranged = [case for case in new.cases if case.id in ran], with_ranges(new.metrics, old.metrics if old else ())
    # A baseline keeps only the metrics that have a fingerprint.
    metrics = [replace(m, fingerprint=m.fingerprint or new.tool) for m in ranged if m not in ROW_METRICS]
    head, labels = ToolSide(head_app, new.rows, cases, {}), _swapped(new, old) if old else {}
    swap = find_swap(old.cases, new.cases, _models(old, others[0]), _models(new, head_app)) if old else Swap()
    paired = replace(old, cases=swap.cases(old.cases), rows=swap.rows(old.rows)) if old and swap.certain else old
    before, after = _measured(paired, labels) if paired else _blessed(plan), _measured(new, {})
    rows = alike(before, after) if before and only_alike else old.rows if old else []
    base = ToolSide(others[0], rows, cases, labels, swap.ids) if others else None
    for side, run in ((head, new), (base, old)):
        if side and run:
            side.selectors = run.selectors
    own, *bases = (_over(yardstick, cases, metrics, head.variants) for yardstick in plan.yardsticks)
    notes += _notes(plan.suite.spec.gate, new, cases, metrics)
    notes += [f"The base ran its own variant, `{label}`." for label in labels if label]
    notes += swap.notes
    if before and not only_alike:
        blocking = not plan.base or plan.yardsticks[-1].suite.spec.blocking
        own = replace(own, findings=[*own.findings, *losses(before, after, own.keys, blocking)])
    plan = replace(plan, head=head, base=base, yardstick=own, base_yardstick=next(iter(bases), None))
    for side in filter(None, (head, base)):
        answers.put(side, side.stored(side.calls(own.cases, 1)))
    return replace(plan, notes=(*plan.notes, *notes))


def _models(run: Imported, app: App) -> set[str]:
    """Those that the tests recorded, and those that the proxy saw."""
    return run.models | (app.metering.meter.models if app.metering.meter else set())


def _over(yardstick: Yardstick, cases: list[Case], metrics: Sequence[Metric], variants: Sequence[Variant]) -> Yardstick:
    """The yardstick's rules, over the tool's cases and metrics."""
    rules = yardstick.suite.spec.gate
    cases, _ = in_one_spelling(cases, (name for rule in rules for name in rule.category))
    found = list(_idle_rules(rules, cases, variants))
    if yardstick.name == HEAD:  # a pull request may bring the first rule
        found += nothing_gated(metrics, {name for rule in rules for name in rule.metric})
    tool, names = yardstick.suite.tool, [metric.name for metric in metrics]
    for name in sorted((tool.direction if tool else {}).keys() - set(names)):
        message = f"The target's `direction` names `{name}`, which the results do not have. {suggest(name, names)}"
        found.append(Finding("unmeasured", message))
    return replace(yardstick, cases=cases, grader=None, stored_metrics=metrics, findings=found)


def _notes(rules: Sequence[Rule], run: Imported, cases: list[Case], metrics: Sequence[Metric]) -> Iterator[str]:
    yield from in_one_spelling(cases, (name for rule in rules for name in rule.category))[1]
    yield from ungated(metrics, {name for rule in rules for name in rule.metric})
    yield from assumptions(metrics, run.assumed)
    if run.skipped:
        yield f"The tool skipped {counted(len(run.skipped), 'case')}: {listing(run.skipped)}."


def _swapped(head: Imported, base: Imported) -> dict[str | None, str | None]:
    """Where each side has one variant, as when a model is swapped, the base's goes by the head's name."""
    new, old = ({row.variant for row in run.rows} for run in (head, base))
    return dict(zip(old, new, strict=True)) if len(new) == len(old) == 1 and new != old else {}


def _measured(run: Imported, labels: dict[str | None, str | None]) -> Measured:
    ran = {row.case for row in run.rows}
    asked = {c.id: canonical([*c.content()[:2], folded(c.category or "")]) for c in run.cases if c.id in ran}
    rows = [replace(row, variant=labels.get(row.variant, row.variant)) for row in run.rows]
    return Measured(asked, dict(map(scorer_of, run.metrics)), rows, {c.id for c in run.cases if c.from_test})


def _blessed(plan: Plan) -> Measured | None:
    """The baseline tells what the base measures, should its command not run."""
    lines = plan.baseline.cases if plan.baseline and (plan.base or plan.base_failure) else []
    return Measured({}, {}, [Row(old.id, old.variant, scores=old.scores) for old in lines]) if lines else None


def _idle_rules(rules: Sequence[Rule], cases: Sequence[Case], variants: Sequence[Variant]) -> Iterator[Finding]:
    """Only a run tells whether the categories and variants that rules name exist."""
    categories = dict.fromkeys(case.category for case in cases if case.category is not None)
    labels = [variant.label for variant in variants if variant.label]

    def idle(rule: Rule, noun: str, name: str, hint: str) -> Finding:
        message = f"A rule names the {noun} `{name}`, which the results do not have. {hint}"
        return Finding("unmeasured", message, blocking=rule.blocking)

    for rule in rules:
        for name in (name for name in rule.category if name not in categories):
            yield idle(rule, "category", name, suggest(name, categories))
        for name in (as_text(each) for each in rule.variant if not any(selects(each, v) for v in variants)):
            yield idle(rule, "variant", name, suggest(name, labels))
