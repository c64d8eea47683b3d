"""Loads the shards' answers into the store, as the planned run of one machine would have left it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evalbot.calls import BASE, HEAD, Answer
from evalbot.errors import Unmeasured, joined
from evalbot.files.source import Source
from evalbot.files.stored import read_stored
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import Plans
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards import FILES, Graded, Shard, ShardFile, ShardRun, StoredError, identity_of, is_divided
from evalbot.running.answers import Answers
from evalbot.running.yardstick import Yardstick


def with_shards(request: Request, plans: Plans, folder: Path) -> list[tuple[Plan, Answers]]:
    """Each plan, with a store that has its planned run. Only re-runs are left to ask."""
    files = _read(request, plans, folder)
    parts = ({shard: file.parts[index] for shard, file in files.items()} for index in range(len(plans.each)))
    return [_loaded(plan, some if is_divided(plan) else {}) for plan, some in zip(plans.each, parts, strict=True)]


def _read(request: Request, plans: Plans, folder: Path) -> dict[Shard, ShardFile]:
    """Every shard must be there once, and be of this very run."""
    identity, files, names = identity_of(request, plans), dict[Shard, ShardFile](), dict[Shard, str]()
    for path in sorted(folder.rglob(FILES)):
        source = Source.under(plans.head.root, path)
        file = read_stored(source, ShardFile, "a shard's file", newest=1)
        shard, first = file.shard, next(iter(files), file.shard)
        if different := next((key for key in identity if file.run.get(key) != identity[key]), None):
            theirs, ours = (run.get(different) or "none" for run in (file.run, identity))
            raise Unmeasured(
                f"Shard {shard}, in `{source.name}`, is of another run: it differs in its {different} "
                f"(`{theirs}`, and here `{ours}`). Run every shard and the merge on one commit, with the same options."
            )
        if shard.of != first.of:
            raise Unmeasured(f"Shard {shard}, in `{source.name}`, does not go with shard {first}. Give all the same N.")
        if shard in files:
            raise Unmeasured(f"Shard {shard} is there twice, in `{names[shard]}` and `{source.name}`. Remove one.")
        if len(file.parts) != len(plans.each):
            raise _damaged(shard)
        files[shard], names[shard] = file, source.name
    if not files:
        raise Unmeasured(f"There is no shard's file in `{folder}`. Check that the shards ran, and were copied there.")
    count = next(iter(files)).of
    shards = [Shard(number, count) for number in range(1, count + 1)]
    if missing := [str(shard) for shard in shards if shard not in files]:
        which = f"Shards {joined(missing)} are" if missing[1:] else f"Shard {missing[0]} is"
        raise Unmeasured(f"{which} missing, so the run is not measured. Run what is missing, then merge again.")
    return {shard: files[shard] for shard in shards}


def _loaded(plan: Plan, parts: Mapping[Shard, ShardRun]) -> tuple[Plan, Answers]:
    answers = Answers(plan.sides)
    for shard, part in parts.items():
        answers.elsewhere |= part.observed
        for side, seconds in zip(plan.sides, (part.head_seconds, part.base_seconds), strict=False):
            if side.app:
                side.app.seconds += seconds
        if plan.gateway:
            plan.gateway.carry(part.spent, part.charged, part.reused, part.warnings)
        if part.base_failure:  # the rest of the base's answers would compare only some cases
            answers.failures.setdefault(BASE, _told(f"In shard {shard}:", part.base_failure))

    def loaded(yardstick: Yardstick) -> Yardstick:
        graded = {
            s: part.own if yardstick.name == HEAD or part.same_by_base else part.by_base for s, part in parts.items()
        }
        try:
            for shard, each in graded.items():
                if each.failure:
                    raise _told(f"Shard {shard} was not measured.", each.failure)
                if yardstick.name == HEAD or each is parts[shard].by_base:
                    names = [HEAD, BASE] if parts[shard].same_by_base else [yardstick.name]
                    _put(plan, shard.share_of(yardstick), answers, shard, each, names)
            _learn(yardstick, list(graded.values()))
        except Unmeasured as error:
            return replace(yardstick, failure=error)
        return yardstick

    return plan.with_yardsticks(loaded), answers


def _learn(yardstick: Yardstick, graded: list[Graded]) -> None:
    """Some metrics only scoring tells. They go in the order in which one machine would have met them."""
    given = {(label, name) for each in graded for label, names in each.metrics.items() for name in names}
    places = {case.id: place for place, case in enumerate(yardstick.cases)}
    rows = sorted((row for each in graded for row in each.head + each.base), key=lambda row: places.get(row.case, 0))
    met = {name: place for place, name in enumerate(dict.fromkeys(name for row in rows for name in row.scores))}
    if yardstick.grader:
        yardstick.grader.learn(sorted(given, key=lambda pair: (met.get(pair[1], len(met)), pair)))


def _put(plan: Plan, share: Yardstick, answers: Answers, shard: Shard, graded: Graded, names: list[str]) -> None:
    """A shard's rows are in the order of its calls. Their names come from the calls, as a file may mask them."""
    unscored = defaultdict(list)
    for label, places in graded.failed.items():
        for place in places:
            unscored[place].append(label)
    count = len(graded.head) + len(graded.base)
    if not all(0 <= place < count for place in unscored) or len(graded.provenance) not in (0, count):
        raise _damaged(shard)
    for side, calls in plan.calls(share).items():
        rows, first = (graded.head, 0) if side is plan.head else (graded.base, len(graded.head))
        if side.name in answers.failures:
            continue
        if len(rows) != len(calls):
            raise _damaged(shard)
        stored = (Answer.stored(row, names, unscored.get(place, ())) for place, row in enumerate(rows, first))
        if graded.provenance:
            stored = (
                answer._replace(provenance=each)
                for answer, each in zip(stored, graded.provenance[first:], strict=False)
            )
        answers.put(side, list(zip(calls, stored, strict=True)))


def _told(where: str, failure: StoredError) -> Unmeasured:
    return Unmeasured(f"{where} {failure.message}", failure.detail)


def _damaged(shard: Shard) -> Unmeasured:
    return Unmeasured(f"The file of shard {shard} lacks some of its rows, or has too many. Run that shard again.")
