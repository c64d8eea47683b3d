"""One suite's experiment, which owns the gateway with its budget, the store of answers, and every side's processes."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from evalbot.calls import BASE, Answered, Call, Turn
from evalbot.conversation.spec import ID_PATTERN
from evalbot.errors import EvalbotError, Unmeasured
from evalbot.llm.gateway import Gateway
from evalbot.llm.spec import ProxySpec
from evalbot.process.tasks import together
from evalbot.records import LATENCY
from evalbot.redaction import hide
from evalbot.running.answers import Answers, Wanted
from evalbot.running.app import App
from evalbot.running.checkout import Checkout
from evalbot.running.counterpart import counterpart_in
from evalbot.running.observed import Observed
from evalbot.running.progress import Progress
from evalbot.running.revision import WORKING_TREE, Revision, Tree
from evalbot.running.scheduler import Scheduler
from evalbot.running.sides.live import LiveSide
from evalbot.running.sides.side import AppSide, Side
from evalbot.running.turns import Work
from evalbot.running.users import SimulatedUsers
from evalbot.running.workspace import Workspace
from evalbot.running.yardstick import Yardstick
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.change.coverage.change import CutChange
    from evalbot.change.coverage.sightings import Sightings
    from evalbot.running.activity import ActivityWatch

T = TypeVar("T")

_FIRST_FREE_SERIES = 1000
"""The gate numbers its own series of re-runs below this."""


class Experiment:
    """Add the head, then the base if there is one, and `begin`. After that, sides of other revisions may come and go.

    Nothing of the user's runs until a side is asked. Leaving the experiment stops all that was started.
    """

    def __init__(self, workspace: Workspace, suite: Suite, base_suite: Suite | None = None) -> None:
        hide(os.environ, suite.spec.requires)  # a program may have set a variable since it loaded the suite
        self.workspace = workspace
        self.suite = suite
        self.progress = workspace.progress
        self.gateway = Gateway(
            suite.root,
            suite.spec.prices,
            suite.spec.budget,
            fresh=workspace.fresh,
            dry=workspace.dry,
            proxy=_agreed_proxy(suite, base_suite or suite),
        )
        self.answers = Answers(self._ask)
        self.timed = False
        """The answers' times are compared, so a stored reply keeps its pace."""
        self.observed_elsewhere = Observed()
        """What the shards saw the sides read."""
        self.sightings_elsewhere: list[tuple[str, Sightings]] = []
        self._apps: list[App] = []
        self._trees: dict[App, Tree] = {}
        """The trees that were laid out for one side alone, which `release` removes."""
        self._users = SimulatedUsers()
        self._scheduler: Scheduler | None = None
        self._rounds = 0
        self._attributed = False
        self._series = count(_FIRST_FREE_SERIES)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.stop()
        finally:
            self.answers.clear()
            await self.gateway.close()

    def side(self, revision: Revision, progress: Progress | None = None) -> Side:
        """A new side that runs the revision's own copy of the suite. Raises `EvalbotError` if the revision cannot."""
        if revision == WORKING_TREE:
            return _side_of(self._new_app(self.suite, self.workspace.head, progress))
        tree = self.workspace.lay_out(revision)
        try:
            suite = counterpart_in(tree, self.suite)
        except EvalbotError:
            tree.remove()
            raise
        app = self._new_app(suite, tree.checkout(suite.root), progress)
        self._trees[app] = tree
        return _side_of(app)

    def side_in(self, tree: Tree, suite: Suite, role: str = BASE) -> Side:
        """A new side in a tree that is laid out already, as the base's is once for all the suites."""
        return _side_of(self._new_app(suite, tree.checkout(suite.root, role), None))

    async def release(self, side: Side) -> None:
        """Stop a side that `side` gave, and remove its files."""
        app = _app_of(side)
        try:
            if self._scheduler:
                await self._scheduler.dismiss(app)
        finally:
            self._apps.remove(app)
            self._trees.pop(app).remove()

    def yardstick(self, side: Side, suite: Suite | None = None) -> Yardstick:
        """The yardstick of `suite`, by default the side's own. The scorers' code runs in the side's checkout."""
        return Yardstick.of(suite or side.suite, _app_of(side))

    def carry(self, side: Side, seconds: float, failure: Unmeasured | None = None) -> None:
        """Add the time that a side took in a shard, and its failure there."""
        app = _app_of(side)
        app.seconds += seconds
        app.failure = app.failure or failure

    def revive(self, side: Side) -> None:
        """Let a side be asked again, where what made it fail has changed."""
        _app_of(side).failure = None

    def new_series(self) -> int:
        """A series of re-runs that shares no answer, and no model's reply, with any other."""
        self.gateway.forget_failures()  # what failed may have been another revision's doing
        return next(self._series)

    def begin(self, change: "CutChange | None" = None) -> None:
        """Check the head's keys before anything runs, and start to watch what the head and the base read.

        With a `change`, their `sightings` tell how much of it they reach.
        """
        if self._scheduler or not self._apps:
            return
        head, *others = self._apps
        head.installation.check_keys()
        if user := head.suite.simulated_user:
            self.gateway.check(user)
        self._scheduler = Scheduler(head, others[0] if others else None)
        if self.gateway.sharing and not self.timed:
            self._allow_replay_at_once(self._scheduler)
        if change:
            for app in self._apps:
                app.watch_reach(change)

    def watch_head(self) -> "ActivityWatch":
        """Call it before any side is asked."""
        from evalbot.running.activity import ActivityWatch

        return ActivityWatch(self._apps[0])

    async def run(self, work: Mapping[Side, Work[T]]) -> dict[Side, T]:
        """What each side's work gave, in a turn of the planned run. A base that fails is left out."""
        return await self._run(work, Turn())

    async def attribute(self, wanted: Wanted) -> None:
        """Tie the planned run's model calls to the stored answers to these calls. It is tried only once."""
        if self._attributed:
            return
        self._attributed = True
        work: dict[Side, Work[Answered]] = {
            side: partial(side.app.attributed, answered)
            for side, answered in (await self.answers.get(wanted)).items()
            if isinstance(side, LiveSide)
        }
        for side, answered in (await self._run(work, Turn(repeated=True))).items():
            self.answers.replace(side, answered)

    async def start_head(self) -> None:
        """Bring the head up, for scorers that need its services though no side has been asked."""
        await self._apps[0].running()

    async def rehearse(self, calls: Sequence[Call]) -> None:
        """In a dry run, count what the simulated user would be asked in these conversations."""
        from evalbot.conversation.talk import rehearse

        for call in calls:
            if rules := self._users.rules(call):
                await rehearse(call, rules, self.gateway)

    async def stop(self) -> None:
        """End every side's processes. A side that is asked afterwards starts again."""
        if self._scheduler:
            await self._scheduler.close()
        await together(app.down() for app in self._apps)
        for app in self._apps:
            if app.reach:
                app.reach.close()

    def sightings(self) -> "dict[str, Sightings]":
        """By role, what the head and the base did with the edited files, here and in any shards."""
        seen = {app.role: app.sightings() for app in self._apps if app.reach}
        for role, elsewhere in self.sightings_elsewhere:
            seen[role] = seen[role] | elsewhere if role in seen else elsewhere
        return seen

    def observed(self) -> Observed:
        """What the head, the base and the scorers have read so far."""
        if not self._scheduler:
            return self.observed_elsewhere
        return self.observed_elsewhere | self._scheduler.observer.observed()

    def found_outside(self) -> list[Path]:
        """The older files outside the repository that the app had read when `observed` was last asked."""
        return self._scheduler.observer.outside.found() if self._scheduler else []

    def check_scorers(self, yardstick: Yardstick) -> None:
        """Raise `Unmeasured` if the base's scorers took code that is not the base's own."""
        if self._scheduler and yardstick.name == BASE:
            self._scheduler.check_base()

    def _allow_replay_at_once(self, scheduler: Scheduler) -> None:
        """Unless each answer's time is judged: by a rule on latency, or by the base's shorter `timeout`."""
        suites = [app.suite for app in self._apps]
        head, base = suites[0], suites[-1]
        metrics = {metric.name for suite in suites for metric in suite.row_metrics()}
        if LATENCY in metrics or base.spec.timeout < head.spec.timeout:
            return
        alike = len(suites) == 2 and (head.spec, head.variants) == (base.spec, base.variants)
        # A deadline that both sides miss makes no drop, but it can break a bound, or end in errors.
        absolute = any(suite.has_bounds for suite in suites) or self.gateway.knows_of_error(head.name)
        only_edits_matter = alike and not absolute
        for app in self._apps:
            app.metering.pace_matters = scheduler.observer.may_depend_on_edits if only_edits_matter else lambda: True

    def _new_app(self, suite: Suite, checkout: Checkout, progress: Progress | None) -> App:
        head = self._apps[0] if self._apps else None
        # A base that gets less time than the head would fail cases by that alone.
        timeout = max(self.suite.spec.timeout, suite.spec.timeout)
        app = App(suite, checkout, timeout, progress or self.progress, self.gateway, self._users, head)
        if not self._scheduler:
            self._users.add(checkout.side, suite, app)
        self._apps.append(app)
        return app

    async def _ask(self, wanted: Mapping[Side, Sequence[Call]]) -> dict[Side, Answered]:
        """Have the sides answer in one turn. Fresh calls make a new round, within which the sides share replies."""
        calls = [call for some in wanted.values() for call in some]
        fresh = any(call.fresh for call in calls)
        self._rounds += fresh
        turn = Turn(self._rounds if fresh else 0, any(call.renewed for call in calls))
        answered: dict[Side, Answered] = {}
        work: dict[Side, Work[Answered]] = {}
        for side, some in wanted.items():
            if isinstance(side, AppSide):
                work[side] = partial(side.ask, some)
            else:
                answered[side] = await side.ask(some)
        if work:
            answered |= await self._run(work, turn)
        return answered

    async def _run(self, work: Mapping[Side, Work[T]], turn: Turn) -> dict[Side, T]:
        self.begin()
        assert self._scheduler
        sides = {_app_of(side): side for side in work}
        done = await self._scheduler.run({app: work[side] for app, side in sides.items()}, turn)
        return {sides[app]: result for app, result in done.items()}


def _side_of(app: App) -> Side:
    if app.suite.tool:
        from evalbot.running.sides.tool import ToolSide

        return ToolSide(app)
    return LiveSide(app)


def _app_of(side: Side) -> App:
    assert isinstance(side, AppSide), "a stored run has no code"
    return side.app


def _agreed_proxy(head: Suite, base: Suite) -> ProxySpec | None:
    """The head's `proxy`, less the `ignore` patterns that the base lacks, which could hide the change itself."""
    proxy = head.spec.proxy
    if not proxy:
        return None
    agreed = base.spec.proxy.ignore if base.spec.proxy else []
    ignore = [pattern for pattern in proxy.ignore if pattern in agreed]
    if head.spec.conversation:
        ignore.append(ID_PATTERN)
    return proxy.model_copy(update={"ignore": ignore})
