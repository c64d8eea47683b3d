"""What the proxy saw of a comparison: which cases the change touches, and where the sides' requests first differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from evalbot.errors import counted
from evalbot.gate.confirmation import Key
from evalbot.gate.rows import alike_cases, paired
from evalbot.gate.verdict import Judgement
from evalbot.llm.proxy.differences import clock_in, short_diff
from evalbot.llm.proxy.proxy import Proxy
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.request_pairs import RequestPair, first_difference
from evalbot.records import Change, Row, Run, Traffic

_EXPLAINED = 100
"""How many of the worse cases get a diff."""
_SEARCHED = 20
"""In how many cases a clock is looked for."""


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
    touched = _touched(pairs, evidence.head) if set(head) == set(base) else None
    first = first_difference(base, head, gateway.proxy.requests)
    summary = Traffic(touched, len(head), differing, _shown(first))
    return SeenTraffic(summary, judgement.changes, list(_clock([first])))


def _case_by_case(proxy: Proxy, judgement: Judgement, pairs: Sequence[tuple[Row, Row]], head: Run) -> SeenTraffic:
    digests: dict[Key, tuple[list[bytes], list[bytes]]] = {}
    # A merge of shards has seen the requests of its re-runs only. Where both are known, the planned run's win.
    for old, new in [*pairs, *paired(judgement.base_reruns, judgement.reruns)]:
        before, after = (proxy.sequences.get(row.requests or "") for row in (old, new))
        if before is not None and after is not None and set(before) != set(after):
            digests.setdefault((new.case, new.variant), (before, after))
    worse = [(change.case, change.variant) for change in judgement.changes if change.worse][:_EXPLAINED]
    diffs = {key: _shown(first_difference(*digests[key], proxy.requests)) for key in worse if key in digests}
    changes = [replace(change, request=diffs.get((change.case, change.variant))) for change in judgement.changes]
    summary = Traffic(_touched(pairs, head)) if any(new.requests for _, new in pairs) else None
    firsts = [first_difference(*sides, proxy.requests) for sides in islice(digests.values(), _SEARCHED)]
    return SeenTraffic(summary, changes, list(_clock(firsts)))


def _touched(pairs: Sequence[tuple[Row, Row]], head: Run) -> int:
    alike = alike_cases((old for old, _ in pairs), head.rows, attrgetter("requests", "output"))
    return len({row.case for row in head.rows if (row.case, row.variant) not in alike})


def _shown(first: RequestPair | None) -> str | None:
    if not first:
        return None
    if first.base and first.head:
        return short_diff(first.base, first.head) or None
    return f"Only the {'head' if first.head else 'base'} sent a further request."


def _clock(firsts: Sequence[RequestPair | None]) -> Iterator[str]:
    clocks = [found for base, head in filter(None, firsts) if base and head and (found := clock_in(base, head))]
    if clocks:
        what, pattern = clocks[0]
        yield (
            f"Only {what} makes {counted(len(clocks), 'request')} or more differ between the sides, so those replies "
            f"are not shared. Unless this change means to edit it, add `'{pattern}'` to `ignore` under `proxy`."
        )
