"""Reads what a case holds relevant and what a search returned, and finds the one in the other."""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.cells import pieces, structure
from evalbot.files.fences import unwrapped
from evalbot.files.values import composed, parsed, quoted
from evalbot.records import Case
from evalbot.scorers.base import Scorer

ANCHOR_FIELDS = ("gold_anchors", "anchors")
_DOC_KEYS = ("doc", "doc_id", "document_id", "source", "path", "file", "filename", "url")
_ID_KEYS = ("id", "chunk_id", "stable_id", "_id", "docid", *_DOC_KEYS)
_TEXT_KEYS = ("text", "content", "page_content", "chunk", "passage", "snippet", "body", "document")
_CHUNK_ID = re.compile(r"(.+)(?::\d+|#[^#]*)")
_BROKEN_JSON = re.compile(r"""\[[\s\[{(]*["']|\{\s*["']|[\[{]$""")


class GoldHit(NamedTuple):
    """The first place at which one gold item was retrieved."""

    rank: int
    grade: float


@dataclass(frozen=True, slots=True)
class Ids:
    by_id: dict[str, float]
    rivals: frozenset[str] = frozenset()
    """The ids under the other reading of a text such as `a, b`. To retrieve one shows that it was misread."""

    @property
    def grades(self) -> list[float]:
        return list(self.by_id.values())

    def find(self, items: list[Any], depth: int | None) -> list[GoldHit]:
        ids = [composed(item if isinstance(item, str) else _part(item, _ID_KEYS)) for item in items[:depth]]
        if ids and all(name is None for name in ids):
            raise Unscorable("the case expects ids, but no retrieved item has an `id`.")
        if self.rivals and (rival := next((name for name in ids if name in self.rivals), None)):
            raise Unscorable(
                f"what is expected could be one id or several, as {quoted(rival)} was retrieved. "
                'Write it as a list: `["a", "b"]`.'
            )
        left = dict(self.by_id)
        return [GoldHit(rank, left.pop(name)) for rank, name in enumerate(ids, 1) if name in left]


class Anchor(NamedTuple):
    text: str
    doc: str | None


@dataclass(frozen=True, slots=True)
class Anchors:
    anchors: list[Anchor]
    grade: float

    @property
    def grades(self) -> list[float]:
        return [self.grade] * len(self.anchors)

    def find(self, items: list[Any], depth: int | None) -> list[GoldHit]:
        found: list[GoldHit] = []
        left = list(self.anchors)
        for rank, item in enumerate(items[:depth], 1):
            text = collapsed(item if isinstance(item, str) else _part(item, _TEXT_KEYS) or "")
            for anchor in [a for a in left if a.text in text and (a.doc is None or _is_from(item, a.doc))]:
                left.remove(anchor)
                found.append(GoldHit(rank, self.grade))
        if items and not found and not any(map(_has_text, items)):
            raise Unscorable("the case expects text anchors, but no retrieved item has a `text`.")
        return found


def case_gold(scorer: Scorer, case: Case, anchors: bool, grade: float) -> Ids | Anchors:
    """A case's own field for anchors leaves `expected` free to hold the answer for another scorer."""
    own = [] if scorer.against else [case.extra[key] for key in ANCHOR_FIELDS if case.extra.get(key)]
    quotes = anchors or bool(own) or scorer.against in ANCHOR_FIELDS
    return read_gold(own[0] if own else scorer.expected(case), quotes, grade)


def id_of(item: dict[str, Any]) -> str | None:
    return _part(item, _ID_KEYS)


def text_of(item: dict[str, Any]) -> str | None:
    return _part(item, _TEXT_KEYS)


def read_gold(value: Any, anchors: bool, grade: float) -> Ids | Anchors:
    """Gold from a case. `anchors` takes plain strings as quotes; an item with no grade gets `grade`."""
    value = composed(structure(value))
    if isinstance(value, dict) and not anchors and not isinstance(value.get("text"), str):
        return Ids({str(name): _grade(name, given) for name, given in value.items()})
    items = value if isinstance(value, list) else [value]
    if anchors or any(isinstance(item, dict) for item in items):
        return Anchors(list(dict.fromkeys(map(_anchor, items))), grade)
    if isinstance(value, str) and _BROKEN_JSON.match(value.strip()):
        raise Invalid(f'{quoted(value)} is not JSON. Write a list of ids as `["a", "b"]`.')
    if isinstance(value, str) and len(parts := pieces(value)) > 1:
        if all(len(part.split()) == 1 for part in parts):
            return Ids(dict.fromkeys(parts, grade), frozenset([value]))
        return Ids({value: grade}, frozenset(parts))
    for item in items:
        if not _is_label(item):
            raise Invalid(f"a relevant id must be text or a number, not {quoted(item)}.")
    return Ids(dict.fromkeys(map(str, items), grade))


def read_ranking(output: Any) -> list[Any]:
    """The retrieved items, best first, each a text or an object."""
    value = parsed(unwrapped(output) if isinstance(output, str) else output)
    if isinstance(value, dict) and "retrieved" in value:
        value = parsed(value["retrieved"])
    elif isinstance(output, str) and isinstance(value, dict) and _is_item(value):
        value = [value]  # JSON Lines with a single line
    if isinstance(value, str):
        value = [_line(line.strip()) for line in value.split("\n") if line.strip()]
    if not isinstance(value, list):
        raise Unscorable(
            f"the output must be a list of retrieved items, not {quoted(value)}. "
            "If a part of it is, name that in `field`."
        )
    return [item if isinstance(item, str | dict) else _item(item) for item in value]


def _line(line: str) -> Any:
    value = parsed(line)
    if isinstance(value, str) and _BROKEN_JSON.match(line):
        raise Unscorable(f"the output {quoted(line)} is not JSON. Print JSON, or one id a line.")
    return value


def _item(item: Any) -> Any:
    match item:
        case [str() | int() | dict() as scored, float() | int()]:
            item = scored
    if isinstance(item, dict):
        return item
    if item is None or _is_label(item):
        return {"id": item}
    raise Unscorable(f"a retrieved item must be an id or an object, not {quoted(item)}.")


def _is_item(value: dict[str, Any]) -> bool:
    has_list = any(isinstance(part, list) for part in value.values())
    return not has_list and _part(value, _ID_KEYS + _TEXT_KEYS) is not None


def _is_label(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""


def _part(item: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """The first of `keys` that the item has, itself or in its `metadata`."""
    metadata = item.get("metadata")
    for key in keys:
        if _is_label(item.get(key)):
            return str(item[key])
        if isinstance(metadata, dict) and _is_label(metadata.get(key)):
            return str(metadata[key])
    return None


def _has_text(item: Any) -> bool:
    if isinstance(item, str):  # one ASCII word is an id, not a passage
        return len(item.split()) > 1 or not item.isascii()
    return _part(item, _TEXT_KEYS) is not None


def _is_from(item: Any, doc: str) -> bool:
    source = None if isinstance(item, str) else _part(item, _DOC_KEYS)
    if source is None and isinstance(item, dict):
        chunk = _CHUNK_ID.fullmatch(_part(item, _ID_KEYS) or "")
        source = chunk[1] if chunk else None
    if source is None:
        raise Unscorable(f"an anchor is limited to {quoted(doc)}, but the item that holds it has no `doc`.")
    return _slug(source).endswith(_slug(doc))


@lru_cache(maxsize=4096)
def _slug(path: str) -> str:
    """`docs/Refund Policy.md` as `/docs/refund-policy`, so that a name matches the end of a path."""
    stem = re.sub(r"\.[a-z]{1,5}$", "", composed(path).casefold())
    steps = (re.sub(r"[\W_]+", "-", step).strip("-") for step in re.split(r"[/\\]", stem))
    return "".join(f"/{step}" for step in steps if step)


def collapsed(text: str) -> str:
    """The form in which an anchor is looked for."""
    return " ".join(composed(text).split())


def _anchor(item: Any) -> Anchor:
    fields = item if isinstance(item, dict) else {"text": item}
    for key in fields:
        if key not in Anchor._fields:
            raise Invalid(f"an anchor has the unknown key {quoted(key)}. {suggest(key, Anchor._fields)}")
    text = fields.get("text")
    doc = fields.get("doc")
    if not _is_label(text) or not str(text).strip() or not (doc is None or _is_label(doc)):
        raise Invalid(f"an anchor must be quoted text or `{{text, doc}}`, not {quoted(item)}.")
    return Anchor(collapsed(str(text)), None if doc is None else str(doc))


def _grade(name: str, grade: Any) -> float:
    if isinstance(grade, bool) or not isinstance(grade, int | float) or not abs(grade) < sys.float_info.max:
        raise Invalid(f"the grade of {quoted(name)} must be a number, not {quoted(grade)}.")
    return float(grade)
