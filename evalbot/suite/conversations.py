"""Checks that a suite's cases are conversations which its scorers can score, before anything runs."""

from collections.abc import Iterator
from difflib import get_close_matches

from evalbot.conversation import scoring
from evalbot.conversation.spec import Goal, script_of
from evalbot.errors import Invalid, listing
from evalbot.records import Case
from evalbot.scorers.base import Scorer
from evalbot.suite.checks import Checks
from evalbot.suite.model import Suite


def check(suite: Suite) -> None:
    for case in suite.cases:
        place = suite.places[case.id]
        try:
            script = script_of(case.input)
        except Invalid as error:
            raise place.error(f"case `{case.id}` is no conversation: {error}") from None
        for number, turn in enumerate([] if isinstance(script, Goal) else script, 1):
            named = {scorer.against for scorer in _scorers(suite, case)} if turn.fields else set()
            others = [str(key) for key in turn.fields if key not in named and "expected" not in turn.fields]
            if close := get_close_matches("expected", others, 1, 0.8):
                raise place.error(f"turn {number} has the unknown key `{close[0]}`. Did you mean `expected`?")
        for scorer in _scorers(suite, case):
            try:
                scoring.check(scorer, case)
            except Invalid as error:
                raise place.error(f"`{scorer.label}` cannot score case `{case.id}`: {error}") from None


def notes(suite: Suite) -> list[str]:
    """On what is written in a turn, and checked by nothing."""
    unread = {case.id: keys for case in suite.cases if (keys := list(_unread(suite, case)))}
    if not unread:
        return []
    keys = list(dict.fromkeys(key for some in unread.values() for key in some))
    return [f"No scorer reads {listing(keys)} in the turns of {listing(unread, 5)}. Add one, such as `contains`."]


def _unread(suite: Suite, case: Case) -> Iterator[str]:
    script = script_of(case.input)
    scorers = list(_scorers(suite, case))
    if isinstance(script, Goal) or any(scorer.judged or scorer.calls_out for scorer in scorers):
        return  # these are shown the whole case
    read = {
        (number, (scorer.against or "expected").partition(".")[0])
        for scorer in scorers
        for number in scoring.turns_of(scorer, case)
    }
    yield from (key for number, turn in enumerate(script, 1) for key in turn.fields if (number, key) not in read)


def _scorers(suite: Suite, case: Case) -> Iterator[Scorer]:
    for scorer in suite.spec.scorers:
        if scorer.applies(case):
            yield from scorer.of(case) if isinstance(scorer, Checks) else [scorer]
