"""Where two sides' requests to a model differ."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalbot.files.values import as_text
from evalbot.llm.proxy.apis import object_in
from evalbot.llm.proxy.recordings import masked

_LINES, _WIDTH, _LEAD = 8, 160, 40
_COMPARED_LINES = 2000
_CLOCKS = {
    "a timestamp": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    "a time of day": r"\b\d\d?:\d\d:\d\d[\d.]*",
    "a random id": r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    "a Unix time": r"\b1\d{9}[\d.]*",
}
"""What differs between two runs of the same code, each with a pattern that `ignore` can take."""


def first_unshared(base: Sequence[bytes], head: Sequence[bytes]) -> tuple[bytes | None, bytes | None]:
    """Of each side's digests, the first that the other side lacks."""
    old, new = set(base), set(head)
    return next((d for d in base if d not in new), None), next((d for d in head if d not in old), None)


def short_diff(base: bytes, head: bytes, ignore: Sequence[str]) -> str:
    """The lines in which two requests differ, under the place of each, such as `messages.0.content`."""
    old, new = (list(_lines(masked(object_in(body), ignore), "")) for body in (base, head))
    same = _agreeing(old, new)
    old, new = old[same : same + _COMPARED_LINES], new[same : same + _COMPARED_LINES]
    matcher = difflib.SequenceMatcher(None, [text for _, text in old], [text for _, text in new], autojunk=False)
    shown: list[str] = []
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind != "equal":
            gone, added = old[start:end][: _LINES // 2], new[first:last][: _LINES // 2]
            skip = _agreeing(gone[0][1], added[0][1]) - _LEAD if gone and added else 0
            heading = None
            for sign, lines in (("-", gone), ("+", added)):
                for at, (place, text) in enumerate(lines):
                    shown += [f"@ {place}"] * (place != heading) + [f"{sign} {_cut(text, 0 if at else skip)}"]
                    heading = place
    return "\n".join(shown[: _LINES + 1] + ["…"] * (len(shown) > _LINES + 1)).encode(errors="replace").decode()


def clock_in(base: bytes, head: bytes, ignore: Sequence[str]) -> tuple[str, str] | None:
    """What alone makes two requests differ, if it is the time or chance, and a pattern for it."""
    for what, pattern in _CLOCKS.items():
        old, new = (masked(object_in(body), [*ignore, pattern]) for body in (base, head))
        if old == new and re.search(pattern.encode(), head):
            return what, pattern
    return None


def _agreeing(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items they have in common at their start."""
    return next(
        (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def _lines(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lines(part, f"{place}.{key}" if place else str(key))
    else:
        yield from ((place, line) for line in as_text(value).splitlines() or [""])


def _cut(text: str, skip: int) -> str:
    text = f"…{text[skip:]}" if skip > 0 and len(text) > _WIDTH else text
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 1]}…"
