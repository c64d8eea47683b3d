"""Finds the pairs in a suite, without comparing each case with every other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from evalbot.files.values import MISSING, as_text, canonical, dig
from evalbot.records import Case
from evalbot.scorers.relevance import ANCHOR_FIELDS
from evalbot.suite.model import Suite
from evalbot.tasks.audit.contradictions import english
from evalbot.tasks.audit.contradictions.claims import Claim, claims_of, conflict, spelled_out, words_of
from evalbot.tasks.audit.contradictions.pairs import SAME_TOPIC, Candidate, Kind, classify, id_of, type_of
from evalbot.tasks.audit.words import overlap, tokens

_COMPARISONS = 600_000
"""About how many pairs of claims are looked at, whatever the size of the suite."""
_KEYS = 4
"""A claim is looked up by this many of its rarest words."""
_CLAIMS = 50
"""Of one case."""
_LABEL_WORDS = 4
"""An expectation this short is a label, and any other label conflicts with it."""


@dataclass(slots=True)
class _Entry:
    case: Case
    setting: dict[str, Any]
    """What decides the right answer besides the input."""
    expects: dict[str, Any]
    asks: set[str]
    claims: list[Claim]


class Search:
    """Yields each pair once."""

    def __init__(self, suite: Suite) -> None:
        self._entries = [_entry(suite, case) for case in suite.cases if not (case.source or case.at_most)]
        self._seen: dict[str, Candidate] = {}
        self._asked: dict[str, int] = {}
        """By case, a number that it shares with those that ask the same."""
        self.cases = len(self._entries)
        self.thinned = False
        """Whether so many claims were alike that each was compared with only some of them."""

    def __iter__(self) -> Iterator[Candidate]:
        yield from self._by_input()
        yield from self._by_claim()

    def _pair(self, kind: Kind, a: _Entry, b: _Entry, texts: tuple[str, str], why: str) -> Iterator[Candidate]:
        key = id_of(*texts)
        ids = [a.case.id, b.case.id]
        if known := self._seen.get(key):
            known.cases += [each for each in ids if len(known.cases) < 20 and each not in known.cases]
        else:
            self._seen[key] = Candidate(key, kind, texts, ids, a.case.category or a.case.id, type_of(*texts), why)
            yield self._seen[key]

    def _by_input(self) -> Iterator[Candidate]:
        groups: dict[str, list[_Entry]] = defaultdict(list)
        for entry in (entry for entry in self._entries if entry.case.input is not None):
            groups[canonical([_gist(entry.case.input), entry.setting])].append(entry)
        for number, group in enumerate(groups.values()):
            self._asked |= {entry.case.id: number for entry in group}
            # In the order of their texts, so that reordering the cases makes no new pairs.
            (text, first), *others = sorted(((_text(entry), entry) for entry in group), key=lambda each: each[0])
            for other_text, other in others:
                why = _disagreement(first, other)
                kind: Kind = "expectations" if why else "duplicate"
                yield from self._pair(kind, first, other, (text, other_text), why or "one adds nothing")

    def _by_claim(self) -> Iterator[Candidate]:
        claims = [(claim, entry) for entry in self._entries for claim in entry.claims if _stands_alone(claim)]
        counts = Counter(word for claim, _ in claims for word in claim.frame)
        reach = max(_COMPARISONS // (len(claims) * (_KEYS + 1) or 1), 3)
        index: dict[object, list[int]] = defaultdict(list)
        claims.sort(key=lambda each: (sorted(each[0].frame), each[0].text))  # neighbours are then the most alike
        for number, (claim, entry) in enumerate(claims):
            rarest = sorted((word for word in claim.frame if counts[word] > 1), key=lambda w: (counts[w], w))[:_KEYS]
            keys = [frozenset(claim.frame), *rarest]
            self.thinned |= all(len(index[key]) > reach for key in rarest or keys)
            for near in sorted({near for key in keys for near in index[key][-reach:]}):
                other, owner = claims[near]
                if (why := self._clash(other, owner, claim, entry)) and classify(other.text, claim.text):
                    yield from self._pair("facts", owner, entry, (other.text, claim.text), why)
            for key in keys:
                index[key].append(number)

    def _clash(self, a: Claim, of_a: _Entry, b: Claim, of_b: _Entry) -> str | None:
        if of_a is of_b or a.text == b.text or overlap(a.frame, b.frame) < 0.3 or _explained(of_a, of_b):
            return None
        if self._asked.get(of_a.case.id, -1) == self._asked.get(of_b.case.id):
            return None  # reported by their input
        return conflict(a, b)


def _entry(suite: Suite, case: Case) -> _Entry:
    fields = case.as_dict()
    scorers = [scorer for scorer in suite.spec.scorers if scorer.applies(case)]
    paths = ["expected", *ANCHOR_FIELDS, *(scorer.against for scorer in scorers if scorer.against)]
    expects = {path: value for path in paths if (value := dig(fields, path)) is not MISSING and value is not None}
    claims = (claim for text in _texts(list(expects.values())) for claim in claims_of(text))
    if any(scorer.populations for scorer in scorers):
        expects = {"category": case.category} | expects
    given = {name: case.extra[name] for name in ("context", "output") if name in case.extra}
    setting = {k: v for k, v in (given | suite.target.passed(case)).items() if k != "id" and v is not None}
    asked = map(str.lower, words_of(as_text([case.input, *suite.target.passed(case).values()])))
    asks = {english.stem(word) for word in asked if word not in english.FILLER}
    return _Entry(case, setting, expects, asks, list(islice(claims, _CLAIMS)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _text(entry: _Entry) -> str:
    asked = {"input": entry.case.input, **entry.setting} if entry.setting else entry.case.input
    return " → ".join(" ".join(as_text(value).split()) for value in (asked, *entry.expects.values()))


def _gist(value: Any) -> Any:
    """Prose without its case, punctuation and courtesies. Anything else must be equal."""
    if not isinstance(value, str) or sum(map(str.isalpha, words := tokens(spelled_out(value)))) < 3:
        return value
    return [word for word in words if word not in english.COURTESY and word != "is"] or value


def _stands_alone(claim: Claim) -> bool:
    return len(claim.words) > 2 and not claim.frame <= english.VAGUE and claim.words[0] not in english.PRONOUNS


def _explained(a: _Entry, b: _Entry) -> bool:
    """Whether the cases ask one question of different things, such as two products, or have different sources."""
    if a.setting.get("context") != b.setting.get("context"):
        return True
    ours = a.asks - b.asks
    theirs = b.asks - a.asks
    return bool(ours or theirs) and (overlap(a.asks, b.asks) >= 0.5 or len(ours) == len(theirs) == 1)


def _disagreement(a: _Entry, b: _Entry) -> str | None:
    """Of two cases that ask the same."""
    for name in (name for name in a.expects if name in b.expects):
        ours, theirs = a.expects[name], b.expects[name]
        if ours == theirs:
            continue
        if not (isinstance(ours, str) and isinstance(theirs, str)):
            lists = isinstance(ours, list) and isinstance(theirs, list)
            if not lists or sorted(map(canonical, ours)) != sorted(map(canonical, theirs)):
                return f"`{name}` differs"
            continue
        clashes = (conflict(x, y, same_question=True) for x, y in product(a.claims, b.claims) if x.frame & y.frame)
        if why := next(filter(None, clashes), None):
            return why
        short, long = sorted((tokens(ours), tokens(theirs)), key=len)
        if {*short[:1], *long[:1]} == {"yes", "no"}:
            return "yes against no"
        if not set(short) <= set(long) and (len(short) <= _LABEL_WORDS or overlap({*short}, {*long}) < SAME_TOPIC):
            return f"`{name}` differs"
    return None
