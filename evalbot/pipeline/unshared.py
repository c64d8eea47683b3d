"""What it means for the verdict that the sides did not each have files of their own."""

from collections.abc import Iterator

from evalbot.errors import listing
from evalbot.files.values import canonical
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.verdict import Comparison
from evalbot.records import Finding, Row
from evalbot.running.observer import Observed

_NAMED = 5


def unshared(
    seen: Observed, comparison: Comparison, head: list[Row], base: list[Row], keys: BreachKeys
) -> Iterator[Finding | str]:
    """A finding where such files could hide a drop, and otherwise a note."""
    if seen.lacking:
        message = f"The head read {listing(seen.lacking, _NAMED)}, which git ignores, so the base does not have it."
        if (seen.edits_used or _outputs(head) != _outputs(base)) and comparison.better_base_could_fail():
            fix = "That could hide a drop. Commit it, or make it in the suite's `setup` or `start`."
            yield Finding("unmeasured", f"{message} {fix}", breaches=[keys.breach("ignored files")])
        else:
            yield message
    if seen.leftover and seen.edits_used:
        message = (
            f"The head read {listing(seen.leftover, _NAMED)}, which git ignores and an earlier run left behind, while "
            "the base made its own. If that is a cache, the head's answers may be old ones. Remove it in `start`."
        )
        yield Finding("unmeasured", message, breaches=[keys.breach("leftover files")])
    if seen.shared:
        yield f"Both sides used the working tree's {listing(seen.shared, _NAMED)}, so no delta shows a change in it."
    if seen.dependencies:
        yield (
            f"This change edits {listing(seen.dependencies, _NAMED)}, but both sides ran with the same installed "
            "packages. To measure a change of dependencies, install them in the suite's `setup`."
        )


def _outputs(rows: list[Row]) -> set[str]:
    return {canonical([row.case, row.variant, row.output, row.scores]) for row in rows}
