"""What the head is compared with: a base that is run beside it, a stored baseline, or nothing."""

from typing import NamedTuple

from evalbot.records import Run


class Reference(NamedTuple):
    """One kind of reference, with all that the gate does differently for it. `Evidence.base` has the rows."""

    name: str
    """What messages call the reference."""
    can_rerun: bool = False
    has_outputs: bool = False
    owes_every_case: bool = False
    """The reference was asked every case, so a score that it lacks is a gap in the comparison."""
    is_stored: bool = False
    """The reference was measured earlier, so it lacks what was merged since, and has scores but no errors."""
    min_starts: int = 3
    """In how many separate starts of the app's processes a drop must recur.

    Chance at start-up moves many cases at once, so the number of cases is no proof. A pair of sides falls the same way
    again with a chance of at most 1/4, and a head alone with at most 1/2.
    """
    max_draws: int = 60
    """The most re-runs of one case.

    A proof against a baseline needs that many: the chance that an unchanged case stays clear of its one stored score
    in all 60 is at most 1 in 160.
    """
    steady_reruns: int | None = None
    """The exact repeats that prove one case's drop. None where they follow from the significance level."""

    @property
    def after_score(self) -> str:
        """What follows the reference's score in a message, as in "fell from 0.9 in the baseline to 0.8"."""
        return f" in the {self.name}" if self.is_stored else ""


LIVE_BASE = Reference("base", can_rerun=True, has_outputs=True, owes_every_case=True)
BASELINE = Reference("baseline", is_stored=True, min_starts=6, steady_reruns=32)
"""The chance that a flaky case passed in the baseline and then fails all 32 re-runs is at most 1 in 90."""
NO_REFERENCE = Reference("base")
"""Only bounds and `must_pass` can be checked."""


def reference_of(base: Run | None) -> Reference:
    if base is None:
        return NO_REFERENCE
    return BASELINE if base.blessed else LIVE_BASE
