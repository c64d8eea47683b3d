"""Finds the cases in which both sides may have got one reply of a model's. Such a pair shows nothing of its noise."""

from evalbot.calls import Answer, BothSides, Call, Provenance
from evalbot.gate.confirmation import Key
from evalbot.gate.evidence import Evidence
from evalbot.gate.rows import paired
from evalbot.records import Row, Usage


def sharing_replies(evidence: Evidence, answers: BothSides[tuple[Call, Answer]]) -> set[Key]:
    head, base = evidence.head, evidence.live_base
    proxied = _has_calls(head.usage)
    if base is None:  # the cache may still hold the replies that the baseline was made of
        asking = (row for row in head.rows if proxied or _has_calls(row.usage) or _has_calls(row.judging))
        return {(row.case, row.variant) for row in asking}
    relative = any(metric.relative for metric in evidence.metrics)
    of_head, of_base = (
        {call.key: answer.provenance for call, answer in side if answer.provenance.requests} for side in answers
    )
    if not (proxied or relative or of_head or any(row.usage or row.judging or row.requests for row in head.rows)):
        return set()
    shared = set()
    for old, new in paired(base.rows, head.rows):
        one_ruling = (relative or _has_calls(new.judging)) and old.output == new.output
        if one_ruling or _one_reply(old, new, of_base.get(old.key), of_head.get(new.key), proxied):
            shared.add((new.case, new.variant))
    return shared


def _one_reply(old: Row, new: Row, before: Provenance | None, after: Provenance | None, proxied: bool) -> bool:
    """Where a case's own requests are not known, equal outputs are taken for one reply."""
    if old.requests is not None and new.requests is not None:
        return bool(new.requests) and old.requests == new.requests
    if before and after and before.requests and after.requests:
        if before.requests == after.requests:
            return True
        if not proxied:  # behind the proxy, the hashes are those of many cases' requests
            return False
    return (proxied or _has_calls(new.usage)) and old.output == new.output


def _has_calls(usage: Usage | None) -> bool:
    return bool(usage and usage.calls)
