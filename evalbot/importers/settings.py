"""Finds the columns of a results table that are settings, such as `mode`, and so tell variants apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

_OF_A_RUN = re.compile(r"(.*_)?(time|timestamp|date|datetime|at|uuid|seed|(run|trace|request|session)_id)")
_COUNTER = re.compile(r"(run|trial|attempt|epoch|iteration|sample|round|rep)(_(id|no|number|index))?")
_SAMPLING = ("temperature", "top_p")
_BEYOND_CHANCE = 6
"""A score that varies at random seldom takes each of its values equally often in this many cases."""

Groups = list[list[int]]
"""The rows, by position, that nothing has told apart."""


def setting_columns(
    keys: Sequence[str], texts: Mapping[str, Sequence[str]], scores: Mapping[str, Sequence[float | None]]
) -> list[str]:
    """`keys` has one text a row, equal for rows that would be repeats. The others have each column's cells."""
    groups = _split([list(range(len(keys)))], keys)
    found: list[str] = []
    for name in [*sorted(texts), *sorted(scores)]:
        if not groups or _OF_A_RUN.fullmatch(name) or (name in scores and is_counter(name)):
            continue
        if name in texts:
            # A comment or a grader's verdict differs from case to case, but a setting's values recur.
            told = 2 * _evenly_split(groups, texts[name]) > len(groups)
        else:
            numbers = scores[name]
            no_share = name in _SAMPLING or any(number and not 0 <= number <= 1 for number in numbers)
            told = (
                len(scores.keys() - found) > 1
                and len(groups) >= (2 if no_share else _BEYOND_CHANCE)
                and all(len({numbers[row] for row in group}) == len(set(numbers)) for group in groups)
                and None not in numbers
                and _evenly_split(groups, numbers) == len(groups)
            )
        if told:
            found.append(name)
            groups = _split(groups, texts[name] if name in texts else scores[name])
    return sorted(found)


def is_counter(name: str) -> bool:
    """Whether a column of numbers counts the repeats."""
    return _COUNTER.fullmatch(name) is not None


def _split(groups: Groups, cells: Sequence[object]) -> Groups:
    parts = defaultdict(list)
    for number, group in enumerate(groups):
        for row in group:
            parts[number, cells[row]].append(row)
    return [part for part in parts.values() if len(part) > 1]


def _evenly_split(groups: Groups, cells: Sequence[object]) -> int:
    """How many groups have several of the column's values, each equally often. None do unless one has all values."""
    counts = [Counter(cells[row] for row in group) for group in groups]
    if max(map(len, counts)) < len(set(cells)):
        return 0
    return sum(len(count) > 1 and len(set(count.values())) == 1 for count in counts)
