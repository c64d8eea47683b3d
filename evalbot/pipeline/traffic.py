"""What the proxy saw of a comparison: which cases the change touches, and where the sides' requests first differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalbot.errors import counted
from evalbot.gate.rows import paired
from evalbot.gate.verdict import Judgement
from evalbot.llm.proxy.differences import clock_in, first_unshared, short_diff
from evalbot.llm.proxy.proxy import Proxy
from evalbot.pipeline.plan import Plan
from evalbot.records import Change, Row, Run, Traffic

_EXPLAINED = 100
"""How many of the worse cases get a diff."""
_SEARCHED = 20
"""In how many cases a clock is looked for."""
Bodies = tuple[bytes | None, bytes | None]
"""A request of the base's and one of the head's. None where that side sent no other."""


class SeenTraffic(NamedTuple):
    summary: Traffic | None
    changes: list[Change]
    """The judgement's, where the worse ones also show the first request that differs."""
    notes: list[str]


def seen_by_proxy(plan: Plan, judgement: Judgement) -> SeenTraffic:
    evidence, gateway = judgement.evidence, plan.experiment.gateway
    if not (evidence and evidence.live_base):
        return SeenTraffic(None, judgement.changes, [])
    pairs = paired(evidence.live_base.rows, evidence.head.rows)
    if pairs and all(None not in (old.requests, new.requests) for old, new in pairs):
        return _case_by_case(gateway.proxy, judgement, pairs, evidence.head)
    head = plan.own.candidate.requests_sent
    base = plan.own.reference.requests_sent if plan.own.reference else None
    if base is None or not head:
        return SeenTraffic(None, judgement.changes, [])
    # The requests cannot be tied to cases, so the sides are compared as wholes.
    differing = (Counter(head) - Counter(base)).total()
    if bodies := _bodies(gateway.proxy, base, head):
        summary = Traffic(None, len(head), differing, _shown(bodies))
        return SeenTraffic(summary, judgement.changes, list(_clock([bodies])))
    return SeenTraffic(Traffic(_touched(pairs, evidence.head), len(head), differing, None), judgement.changes, [])


def _case_by_case(proxy: Proxy, judgement: Judgement, pairs: Sequence[tuple[Row, Row]], head: Run) -> SeenTraffic:
    firsts = {}
    # A merge of shards has seen the requests of its re-runs only. Where both are known, the planned run's win.
    for old, new in reversed([*pairs, *paired(judgement.base_reruns, judgement.reruns)]):
        if bodies := _first(proxy, old, new):
            firsts[new.case, new.variant] = bodies
    worse = [(change.case, change.variant) for change in judgement.changes if change.worse][:_EXPLAINED]
    diffs = {key: _shown(firsts[key]) for key in worse if key in firsts}
    changes = [replace(change, request=diffs.get((change.case, change.variant))) for change in judgement.changes]
    summary = Traffic(_touched(pairs, head)) if any(new.requests for _, new in pairs) else None
    return SeenTraffic(summary, changes, list(_clock(list(firsts.values())[:_SEARCHED])))


def _touched(pairs: Sequence[tuple[Row, Row]], head: Run) -> int:
    differing = {new.case for old, new in pairs if (old.requests, old.output) != (new.requests, new.output)}
    return len(differing | ({row.case for row in head.rows} - {new.case for _, new in pairs}))


def _first(proxy: Proxy, old: Row, new: Row) -> Bodies | None:
    base, head = (proxy.sequences.get(row.requests or "") for row in (old, new))
    return None if base is None or head is None or old.requests == new.requests else _bodies(proxy, base, head)


def _bodies(proxy: Proxy, base: Sequence[bytes], head: Sequence[bytes]) -> Bodies | None:
    digests = first_unshared(base, head)
    if not any(digests) or any(digest and digest not in proxy.requests for digest in digests):
        return None
    old, new = (proxy.requests[digest] if digest else None for digest in digests)
    return old, new


def _shown(bodies: Bodies) -> str | None:
    base, head = bodies
    if base and head:
        return short_diff(base, head) or None
    return f"Only the {'head' if head else 'base'} sent a further request."


def _clock(firsts: Sequence[Bodies]) -> Iterator[str]:
    clocks = [found for base, head in firsts if base and head and (found := clock_in(base, head))]
    if clocks:
        what, pattern = clocks[0]
        yield (
            f"Only {what} makes {counted(len(clocks), 'request')} or more differ between the sides, so those replies "
            f"are not shared. Unless this change means to edit it, add `'{pattern}'` to `ignore` under `proxy`."
        )
