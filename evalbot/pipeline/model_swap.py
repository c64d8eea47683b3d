"""Pairs the tests of two runs whose ids differ only in a model's name, as `test[a-gpt-4o]` and `test[a-gpt-5]` do."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evalbot.errors import counted, listing
from evalbot.records import Case

_WORD = re.compile(r"[^-\s\[\]()]+")
_MOST_WORDS = 8
"""In a model's name."""


@dataclass(frozen=True, slots=True)
class Swap:
    ids: Mapping[str, str] = field(default_factory=dict)
    """By the base's id, the head's."""
    notes: Sequence[str] = ()
    certain: bool = True
    """What changed is known to be a model. Otherwise it may be the tests' data, so the base's tests count as lost."""


def find_swap(
    base: Sequence[Case], head: Sequence[Case], base_models: Collection[str], head_models: Collection[str]
) -> Swap:
    """The one replacement that turns most of the ids that went into ids that came.

    The models are those that were recorded or observed. No name counts as a model's by its looks.
    """
    old = {case.id: case for case in base if case.from_test}
    new = {case.id: case for case in head if case.from_test}
    best, paired = _best_replacements(old.keys() - new.keys(), new.keys() - old.keys())
    ids = {was: now for was, now in paired.items() if _agree(old[was], new[now])}
    if not ids or len(set(ids.values())) < len(ids):
        return Swap()
    models = [(was, now) for was, now in best if was in base_models and now in head_models and was not in head_models]
    if not models and not _may_be_a_model(ids, kept=old.keys() & new.keys()):
        return Swap()
    was, now = (models or best)[-1]
    note = f"The ids of {counted(len(ids), 'test')} have {listing([now])} in place of {listing([was])}, and are paired."
    if not models:
        note += " That may be other data, and not another model. If it is a model, have the tests record it as `model`."
    return Swap(ids, [note], certain=bool(models))


def _best_replacements(gone: Collection[str], came: Collection[str]) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """Those that pair the most ids, shortest first, and the ids that they pair. Nothing if they disagree on those."""
    options = _replacements(gone, came)
    most = max(map(len, options.values()), default=0)
    best = [names for names, ids in options.items() if len(ids) == most]
    best.sort(key=lambda names: (len(names[0]), names))
    if not best or any(options[names] != options[best[0]] for names in best):
        return [], {}
    return best, options[best[0]]


def _may_be_a_model(ids: Mapping[str, str], kept: Collection[str]) -> bool:
    """A model is a parameter that is the same for all of a test's cases. What differs among them names a case."""
    tests = Counter(map(_test, ids))
    if any(_test(name) in tests for name in kept):
        return False
    in_parameters = all(was.partition("[")[0] == now.partition("[")[0] for was, now in ids.items())
    return in_parameters and max(tests.values()) > 1


def _replacements(gone: Collection[str], came: Collection[str]) -> dict[tuple[str, str], dict[str, str]]:
    """By what is replaced and what replaces it, the ids that it pairs. Two candidates for one place pair nothing."""
    found: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    before, after = (_by_surroundings(ids if gone and came else ()) for ids in (gone, came))
    for around in before.keys() & after.keys():
        if len(before[around]) == len(after[around]) == 1:
            (was,), (now,) = before[around], after[around]
            found[was, now][was.join(around)] = now.join(around)
    return found


def _by_surroundings(ids: Iterable[str]) -> dict[tuple[str, str], list[str]]:
    parts = defaultdict(list)
    for name in ids:
        for start, end in _spans(name):
            parts[name[:start], name[end:]].append(name[start:end])
    return parts


def _spans(name: str) -> Iterator[tuple[int, int]]:
    """Each run of words with hyphens between them, after the test's file or class."""
    words = [word.span() for word in _WORD.finditer(name, name.find("::") + 2 if "::" in name else 0)]
    for index, (start, _) in enumerate(words):
        for _, end in words[index : index + _MOST_WORDS]:
            yield start, end
            if name[end : end + 1] != "-":
                break


def _test(name: str) -> str:
    """A test without its parameters, or else its file."""
    return name.partition("[" if "[" in name else "::")[0]


def _agree(old: Case, new: Case) -> bool:
    """Tests that recorded different questions are different tests."""
    return all(a is None or b is None or a == b for a, b in ((old.input, new.input), (old.expected, new.expected)))
