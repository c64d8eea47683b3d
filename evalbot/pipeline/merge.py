"""Puts the shards' rows together, as the planned run of one machine would have left them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalbot.errors import Unmeasured, joined
from evalbot.files.source import Source
from evalbot.files.stored import read_stored
from evalbot.pipeline.rows import PlannedRun, RowSource, TargetRows
from evalbot.pipeline.shards import FILES, Failure, Graded, Part, Shard, ShardFile, identity_of
from evalbot.pipeline.stage import Plan, planned
from evalbot.records import Row
from evalbot.running.side import Side
from evalbot.running.sides import Sides


def read_shards(plan: Plan, folder: Path) -> list["Parts"]:
    """For each suite. Every shard must be there once, and be of this very run."""
    identity, files, names = identity_of(plan), dict[Shard, ShardFile](), dict[Shard, str]()
    for path in sorted(folder.rglob(FILES)):
        source = Source.under(plan.head.root, path)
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
        if len(file.parts) != len(plan.suites):
            raise _damaged(shard)
        files[shard], names[shard] = file, source.name
    if not files:
        raise Unmeasured(f"There is no shard's file in `{folder}`. Check that the shards ran, and were copied there.")
    count = next(iter(files)).of
    shards = [Shard(number, count) for number in range(1, count + 1)]
    if missing := [str(shard) for shard in shards if shard not in files]:
        which = f"Shards {joined(missing)} are" if missing[1:] else f"Shard {missing[0]} is"
        raise Unmeasured(f"{which} missing, so the run is not measured. Run what is missing, then merge again.")
    return [Parts({shard: files[shard].parts[index] for shard in shards}) for index in range(len(plan.suites))]


class Parts:
    """What every shard measured of one suite."""

    def __init__(self, parts: Mapping[Shard, Part]) -> None:
        self._parts = parts

    def resume(self, sides: Sides) -> None:
        """Carry on from the shards: their spend, their times, and a base that failed in any of them."""
        for shard, part in self._parts.items():
            sides.head.gateway.carry(part.spent, part.charged, part.reused, part.warnings)
            sides.carried |= part.observed
            sides.head.seconds += part.head_seconds
            if sides.base:
                sides.base.seconds += part.base_seconds
            if part.base_failure and not sides.base_failure:
                sides.base_failure = _told(f"In shard {shard}:", part.base_failure)

    def rows(self, owner: Side, sides: Sides) -> RowSource:
        graded = {
            shard: _copied(part.own) if owner is sides.head or part.same_by_base else part.by_base
            for shard, part in self._parts.items()
        }
        return _ShardRows(owner, sides, graded)


class _ShardRows(TargetRows):
    """The planned run is the shards'. Re-runs are asked and scored here."""

    def __init__(self, owner: Side, sides: Sides, graded: Mapping[Shard, Graded]) -> None:
        super().__init__(owner, sides)
        self._graded = graded

    async def planned(self) -> PlannedRun:
        sides, scoring, graded = self._sides, self._scoring, self._graded
        for shard, each in graded.items():
            if each.failure:
                raise _told(f"Shard {shard} was not measured.", each.failure)
        # A base that failed anywhere gives no rows, as on one machine: the rest would compare only some cases.
        live = None if sides.base_failure else sides.base
        head = self._in_order({shard: each.head for shard, each in graded.items()}, sides.head)
        base = self._in_order({shard: each.base for shard, each in graded.items()}, live)
        seen = {name: n for n, name in enumerate(dict.fromkeys(name for row in head + base for name in row.scores))}
        given = {(label, name) for each in graded.values() for label, names in each.metrics.items() for name in names}
        scoring.learn(sorted(given, key=lambda pair: (seen.get(pair[1], len(seen)), pair)))
        failed: dict[str, list[Row]] = {}
        for shard, each in graded.items():
            rows = dict(enumerate(each.head + each.base))
            for label, places in each.failed.items():
                if not rows.keys() >= set(places):
                    raise _damaged(shard)
                failed.setdefault(label, []).extend(rows[place] for place in places)
        scoring.settle(head + base, failed)
        answered = bool(live) and any(each.base_answered for each in graded.values())
        variants = sides.head.suite.variants
        return PlannedRun(self._suite.cases, scoring.metrics, variants, head, base, answered, scoring.review(head))

    def _in_order(self, stored: Mapping[Shard, Sequence[Row]], side: Side | None) -> list[Row]:
        """A shard's rows are in the order of its calls. Their names come from the calls, as a file may mask them."""
        if side is None:
            return []
        left = {shard: iter(rows) for shard, rows in stored.items()}
        rows = []
        for call in planned(self._suite, side):
            shard = Shard.holding(call.case, len(stored))
            if (row := next(left[shard], None)) is None:
                raise _damaged(shard)
            row.case, row.variant = call.case.id, call.variant.label
            rows.append(row)
        for shard in stored:
            if next(left[shard], None):
                raise _damaged(shard)
        return rows


def _copied(graded: Graded) -> Graded:
    """Settling changes the rows."""
    head, base = ([replace(row, scores={**row.scores}) for row in rows] for rows in (graded.head, graded.base))
    return replace(graded, head=head, base=base)


def _told(where: str, failure: Failure) -> Unmeasured:
    return Unmeasured(f"{where} {failure.message}", failure.detail)


def _damaged(shard: Shard) -> Unmeasured:
    return Unmeasured(f"The file of shard {shard} lacks some of its rows, or has too many. Run that shard again.")
