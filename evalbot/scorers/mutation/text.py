"""Near misses of prose. Negation knows English only."""

import re
from collections.abc import Iterator
from decimal import Decimal
from random import Random

from evalbot.scorers.mutation.rules import Edit
from evalbot.scorers.words import is_unspaced, words_of

_NUMBER = re.compile(r"(?<![\w.,\[#/])(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?(?![\w\]]|[.,]\d)")
_NO_CLAIM = re.compile(r"^\s*\d+[.)]\s|https?://\S+", re.MULTILINE)
"""A list's numbering and a link."""
_BREAK = re.compile(r"(?<=[^\W\d][^\W\d][.!?])\s+(?=[A-Z])|(?<=\d\d[.!?]) +(?=[A-Z])|(?<=[。\n])(?=\S)")
_VERDICT = re.compile(r"(yes|no|true|false)(?=[.,!]|$)", re.IGNORECASE)
_OPPOSITE = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_DENIAL = re.compile(r"\b(?:cannot|(?:is|are|was|were|do|does|did|has|have|should|would|could)n't)\b| (?:not|never)\b")
_VERB = re.compile(r"\b(?:is|are|was|were|can|will|must|should)\b(?!['\u2019]| no\b)")
_STATEMENT = re.compile(r"(?=[ -~]+$)[A-Z]\S*(?: \S+){2,}\.")
_OPENER = re.compile(r"(?:The|An?|We|You|Your|Our|It|They|This|Each|Every|All)\b")
_WORD = re.compile(r"\w{4,}|\d+")


def changes(text: str, random: Random) -> Iterator[Edit]:
    skipped = [match.span() for match in _NO_CLAIM.finditer(text)]
    if numbers := [m for m in _NUMBER.finditer(text) if not any(a <= m.start() < b for a, b in skipped)]:
        number = random.choice(numbers)
        yield Edit("changed number", _replaced(text, number, other_number(number[0])))
    sentences = _BREAK.split(text.strip())
    if negated := _negated(sentences[0]):  # the first is likeliest to hold the answer
        yield Edit("negation", text.replace(sentences[0], negated, 1))
    if len(sentences) > 1:
        # The longest, since a greeting is no loss.
        yield Edit("dropped sentence", text.replace(max(sentences, key=len), "", 1).strip())


def other_number(written: str) -> str:
    """Far enough to be outside a tolerance, and not a number that holds the old one, as 15 holds 5."""
    number = Decimal(written.replace(",", "")) * 2 + 1
    while written in (other := format(number, ",f" if "," in written else "f")):
        number += 1
    return other


def unrelated(text: str, other: str) -> bool:
    """Whether two answers share too little for one to stand for the other."""
    ours = _telling_words(text)
    theirs = _telling_words(other)
    return 3 * len(ours & theirs) < min(len(ours), len(theirs))


def _telling_words(text: str) -> set[str]:
    words = words_of(text.casefold())
    return {part for word in words for part in ([word] if is_unspaced(word) else _WORD.findall(word))}


def _negated(sentence: str) -> str | None:
    if verdict := _VERDICT.match(sentence):
        opposite = _OPPOSITE[verdict[0].lower()]
        return _replaced(sentence, verdict, opposite.title() if sentence[0].isupper() else opposite)
    if sentence.endswith("?"):
        return None
    if denial := _DENIAL.search(sentence):
        return _replaced(sentence, denial, re.sub(r" ?not$|n't$| never$", "", denial[0]))
    if verb := _VERB.search(sentence):
        return _replaced(sentence, verb, "cannot" if verb[0] == "can" else f"{verb[0]} not")
    if _STATEMENT.fullmatch(sentence):
        return f"It is not true that {sentence[0].lower() if _OPENER.match(sentence) else sentence[0]}{sentence[1:]}"
    return None


def _replaced(text: str, match: re.Match[str], new: str) -> str:
    return text[: match.start()] + new + text[match.end() :]
