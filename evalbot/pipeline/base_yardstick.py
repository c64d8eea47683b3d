"""When a pull request is held to the base's yardstick too, and the changes to it that no run could weigh."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalbot.calls import BASE
from evalbot.errors import Invalid, Unmeasured, counted, gist, listing
from evalbot.files.values import digest
from evalbot.gate.acceptance import BreachKeys, Waiver, Waivers, with_accepted
from evalbot.gate.verdict import verdict_of
from evalbot.llm.spec import Price
from evalbot.pipeline.plan import EditedFiles, Plan
from evalbot.pipeline.request import Request
from evalbot.records import COST, Breach, Finding, Run, SuiteResult
from evalbot.running.revision import Tree
from evalbot.suite.differences import Difference, removed_variants, repriced
from evalbot.suite.folders import suite_name
from evalbot.suite.model import Suite


@dataclass(frozen=True)
class _BaseBreachKeys(BreachKeys):
    """What was accepted before the pull request touched its yardstick stays accepted, at the same size."""

    waivers: dict[str, Waiver] = field(default_factory=dict)

    def breach(self, *what: object, size: float = 0.0, slack: float = 0.0) -> Breach:
        breach = super().breach(*what, size=size, slack=slack)
        if earlier := self.waivers.get(BreachKeys(self.name[:-1]).breach(*what).key):
            self.waivers.setdefault(breach.key, earlier)
        return breach


def keys_of(suite: str, waivers: Waivers) -> BreachKeys:
    return _BaseBreachKeys((suite, BASE), dict(waivers))


def differences_of(plan: Plan) -> list[Difference]:
    """With what the suites' files did not show: that the scorers read other files which the change edits."""
    if not (plan.own.reference and plan.own.yardstick.grader):
        return list(plan.differences)
    more = [file for file in plan.experiment.observed().scoring if file not in plan.scoring_files]
    if not more:
        return list(plan.differences)
    return [*plan.differences, Difference(f"It edits files that the scorers read: {listing(more)}.")]


async def grade_by_base(plan: Plan) -> None:
    """Grade the planned run before anything else is asked, if the base's scorers may look at what it left behind."""
    matchup = plan.by_base
    if not (matchup and plan.needs_base_yardstick(differences_of(plan))):
        return
    yardstick = matchup.yardstick
    # A relative grade would be out of date once the other side's answer is renewed.
    if not yardstick.may_read_state or any(metric.relative for metric in yardstick.metrics):
        return
    with suppress(Unmeasured):  # its own judgement meets the fault again, and reports it
        yardstick.check()
        answers = await plan.answers(matchup, matchup.calls())
        for side, answered, grades in zip(matchup.sides, answers, await yardstick.grade(*answers), strict=False):
            graded = zip(answered, grades, strict=True)
            plan.experiment.answers.put(side, [(c, a._replace(grades={BASE: grade})) for (c, a), grade in graded])


def outright(base: Suite, head: Suite, waivers: Waivers) -> list[Finding]:
    keys = keys_of(head.name, waivers)
    found = [
        Finding("yardstick", message, blocking=base.spec.blocking, breaches=breaches)
        for message, breaches in (*_unweighed(base, head, keys), *_retargeted(base, head, keys))
    ]
    return with_accepted(found, waivers)


def edited_files(base: Suite, head: Suite, files: Mapping[str, str], waivers: Waivers) -> EditedFiles | None:
    """`files` each have a hash of their new content, so a further edit must be accepted again."""
    if not files:
        return None
    message = f"This change edits {counted(len(files), 'file')} of the suite's `yardstick`: {listing(files)}."
    breach = keys_of(head.name, waivers).breach("files", digest(sorted(files.items())))
    [finding] = with_accepted([Finding("yardstick", message, blocking=base.spec.blocking, breaches=[breach])], waivers)
    return EditedFiles(list(files), finding)


def deleted(request: Request, folder: Path, base: Tree) -> SuiteResult:
    """The result of a suite that only the base has. `folder` is in the base's checkout."""
    head = base.head
    name = suite_name(head.root, head.root / folder.relative_to(base.root))
    message = "The base has this suite, and this change deletes or renames it, so nothing holds the change to it."
    found = with_accepted(
        [Finding("yardstick", message, breaches=[keys_of(name, {}).breach("deleted")])], request.waivers
    )
    run = Run(head.commit, dirty=head.dirty)
    result = SuiteResult(name, verdict_of(found), findings=found, head=run, yardstick=["It removes the suite."])
    try:
        spec = base.loader.load(base.root, folder).spec
    except Invalid as error:
        return replace(result, notes=[f"The base's suite is not valid. {gist(error)}"])
    return replace(result, title=spec.title, blocking=spec.blocking, self_accept=spec.self_accept)


def _unweighed(base: Suite, head: Suite, keys: BreachKeys) -> Iterator[tuple[str, list[Breach]]]:
    if base.spec.target and not head.spec.target:
        message = "The base runs a target, and this change gives recorded outputs instead, so its code is not measured."
        yield message, [keys.breach("recorded")]
    if gone := removed_variants(base, head):
        message = f"The base's yardstick measures {listing(gone)}, which this change removes from `variants`."
        yield message, [keys.breach("variant", label) for label in gone]
    old, new = base.spec.prices, head.spec.prices
    models = [model for model in repriced(base.spec, head.spec) if not _dearer(old.get(model), new.get(model))]
    if models and any(metric.name == COST for metric in base.row_metrics()):
        message = f"The base's yardstick has a rule on `{COST}`, and this change sets the price of {listing(models)}."
        prices = {model: new[model].model_dump() if model in new else None for model in models}
        yield message, [keys.breach("price", model, price) for model, price in prices.items()]


def _retargeted(base: Suite, head: Suite, keys: BreachKeys) -> Iterator[tuple[str, list[Breach]]]:
    old, new = (suite.tool.scoring if suite.tool else None for suite in (base, head))
    if old != new:
        yield "This change edits the `target`, whose command decides the scores.", [keys.breach("command", new)]


def _dearer(old: Price | None, new: Price | None) -> bool:
    if not (old and new):
        return False
    return new.input >= old.input and new.output >= old.output and new.cache_read == old.cache_read
