"""Entries as cases: other names understood, ids given, and recorded outputs set apart."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field, PlainValidator, ValidationError
from typing_extensions import TypedDict

from evalbot.errors import legible, suggest
from evalbot.files import limits
from evalbot.files.attachments import SCHEME, texts_in
from evalbot.files.cells import pieces, structure
from evalbot.files.selection import with_fields
from evalbot.files.source import Place
from evalbot.files.spellings import folded
from evalbot.files.validation import adapter, validated
from evalbot.files.values import MISSING, Alternatives, digest
from evalbot.gate.rules import selects
from evalbot.options import Label, Number, label
from evalbot.records import Case, Variant
from evalbot.suite.entries import check_count
from evalbot.suite.entry import CaseEntry
from evalbot.suite.spec import CASE_FIELDS

_TAKEN_AS_WRITTEN = {"id", "input", "expected", "output"}


def _tags(value: Any) -> Any:
    value = structure(value)
    return pieces(value) if isinstance(value, str) else value


def _share(value: Any) -> bool | float:
    """A spreadsheet keeps 90% as 0.9."""
    found = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]+)?)\s*%|(0?[.,][0-9]+)", str(value).strip())
    if found and (share := float((found[1] or found[2]).replace(",", ".")) / (100 if found[1] else 1)) <= 1:
        return share if 0 < share < 1 else bool(share)
    try:
        return adapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"must be true, false or a share up to 100%, such as 90%, not `{label(value)}`") from None


class _Known(TypedDict, total=False):
    id: Annotated[Label, Field(min_length=1)]
    input: Any
    expected: Any
    category: Label
    tags: Annotated[tuple[Label, ...], BeforeValidator(_tags)]
    must_pass: Annotated[bool | float, PlainValidator(_share)]
    at_most: Annotated[dict[str, Number], BeforeValidator(structure), Field(min_length=1)]
    output: Any


@dataclass
class Cases:
    by_id: dict[str, Case] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    outputs: dict[tuple[str, str | None], tuple[Any, Any]] = field(default_factory=dict)
    """By case and variant: the input, and the output recorded for it."""
    notes: dict[str, None] = field(default_factory=dict)
    """The entries' notes, each once."""
    naming_files: dict[str, None] = field(default_factory=dict)
    """The ids of the cases that may name a file."""
    empty_fields: dict[str, set[str]] = field(default_factory=dict)
    """By case that lacks something: the fields that are written for it, but left empty."""


def collect(entries: Iterable[CaseEntry], renames: Mapping[str, str], recorded: Sequence[Variant] | None) -> Cases:
    """`recorded` is the variants of a suite with no target, whose entries each hold one variant's output."""
    cases = Cases()
    seen: dict[tuple[str, str | None], Place] = {}
    for entry in entries:
        place = entry.place
        known, extra = _fields(entry, renames)
        output = known.pop("output", MISSING)
        if recorded is None:
            _fit_to_target(known, extra, output, place)
        elif output is MISSING:
            raise place.error(f"this case has no `output`, and the suite no `target`. {_remedy('output', extra)}")
        if "id" not in known:
            known["id"] = _default_id(entry, known)
        if entry.group:
            known["id"] = f"{legible(entry.group)}/{known['id']}"
            known.setdefault("category", legible(entry.group))
        variant = _variant(extra, recorded, place) if recorded else None
        case = Case(**known, extra=extra)  # type: ignore[misc]  # `output` is gone
        if (first := seen.setdefault((case.id, variant), place)) is not place:
            raise place.error(f"the id `{case.id}` is also that of the case at {first}. Give each its own `id`.")
        _add_case(cases, case, place)
        if case.expected is None or entry.empty_columns or None in extra.values():
            cases.empty_fields[case.id] = _empty_fields(entry, renames)
        if output is not MISSING:
            cases.outputs[case.id, variant] = (case.input, output)
        if entry.note:
            cases.notes[entry.note] = None
        check_count(len(seen), place)
    return cases


def _fit_to_target(known: _Known, extra: dict[str, Any], output: Any, place: Place) -> None:
    """Check a case that a target will answer. It keeps an `output` only where labels or `at_most` are about that."""
    if "input" not in known:
        raise place.error(f"this case has no `input`. {_remedy('input', extra)}")
    if output is MISSING:
        if "at_most" in known:
            raise place.error("this case has `at_most`, but no `output`. Add the flawed one that the judge must catch.")
    elif "at_most" in known or "labels" in extra:
        extra["output"] = output


def _empty_fields(entry: CaseEntry, renames: Mapping[str, str]) -> set[str]:
    written = with_fields(dict.fromkeys(entry.empty_columns) | entry.data, renames)
    empty = {key for key, value in written.items() if value is None}
    names, _ = _layout(tuple(written), tuple(renames))
    return empty | {name for name, key in names.items() if key in empty}


def _default_id(entry: CaseEntry, known: _Known) -> str:
    if not entry.name and "input" not in known:
        raise entry.place.error("this case has no `id`, and no `input` to make one from. Add one.")
    return legible(entry.name or "") or digest(known["input"], 8)


def _add_case(cases: Cases, case: Case, place: Place) -> None:
    """A case may have an entry for each variant. The first counts, and the others must agree with it."""
    first = cases.by_id.setdefault(case.id, case)
    cases.places.setdefault(case.id, place)
    if first is not case and _question(first) != _question(case):
        raise place.error(f"case `{case.id}` differs from its entry at {cases.places[case.id]}. Make them agree.")
    if _may_name_file(case.input) or (case.extra and _may_name_file(case.extra)):
        cases.naming_files[case.id] = None


def _may_name_file(value: Any) -> bool:
    return SCHEME in value if isinstance(value, str) else any(SCHEME in text for text in texts_in(value))


def _question(case: Case) -> tuple[Any, ...]:
    return case.input, case.expected, folded(case.category or "")


def _fields(entry: CaseEntry, renames: Mapping[str, str]) -> tuple[_Known, dict[str, Any]]:
    if not isinstance(entry.data, dict):
        raise entry.place.error("a case must be a mapping, such as `{input: ..., expected: ...}`.")
    if not renames and _is_plain(entry.data):  # the most common by far, and nothing in it can be wrong
        return cast(_Known, dict(entry.data)), {}
    if limits.too_deep(entry.data):
        raise entry.place.error(f"this case is {limits.TOO_DEEP}. Flatten it.")
    extra = with_fields(entry.data, renames)
    names, misspelt = _layout(tuple(extra), tuple(renames))
    if misspelt:
        key, meant = misspelt
        raise entry.place.at(key).error(f"unknown key `{key}`. Did you mean `{meant}`?")
    known = {name: value for name, key in names.items() if (value := extra.pop(key)) is not None or name == "output"}
    if "ideal" in (names.get("expected"), renames.get("expected")):  # OpenAI's evals take any one of a list
        ideal = known.get("expected")
        if isinstance(ideal, list) and ideal and not any(isinstance(each, list | dict) for each in ideal):
            known["expected"] = Alternatives(ideal)
    for name in ("id", "category"):
        if isinstance(text := known.get(name), str):
            known[name] = text.strip()
    if known.keys() <= _TAKEN_AS_WRITTEN and isinstance(text := known.get("id"), str) and text:
        return cast(_Known, known), extra  # nothing in it can be wrong
    return validated(_Known, known, entry.place), extra


def _is_plain(data: dict[str, Any]) -> bool:
    """Whether it is just texts under their usual names, with an id that has no blanks around it."""
    if not (data.keys() <= _TAKEN_AS_WRITTEN and set(map(type, data.values())) == {str} and data.get("id")):
        return False
    return bool(data["id"] == data["id"].strip())


@cache
def _layout(keys: tuple[str, ...], renamed: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, str] | None]:
    """Which key holds each field; and a key that is so near a missing field's name that it must be a typo."""
    names = {}
    for name, spellings in CASE_FIELDS.items():
        if key := next((k for k in ([name] if name in renamed else spellings) if k in keys), None):
            names[name] = key
    missing = [name for name in ("expected", "category", "must_pass", "at_most") if name not in names]
    for key in keys:
        if close := get_close_matches(key, missing, n=1, cutoff=0.85):
            return names, (key, close[0])
    return names, None


def _remedy(name: str, extra: Mapping[str, Any]) -> str:
    if not extra:
        return "Add it."
    return f"Add it, or name the field that holds it in `cases: {{fields: {{{name}: ...}}}}`. {suggest(name, extra)}"


def _variant(extra: dict[str, Any], variants: Sequence[Variant], place: Place) -> str | None:
    settings = {name: extra.pop(name, None) for name in variants[0].settings}
    for variant in variants:
        if selects(settings, variant):
            return variant.label
    name = next(iter(settings))
    raise place.error(f"this output belongs to none of the suite's `variants`. Give its `{name}`, or list it there.")
