"""promptfoo's assertions as evalbot's scorers."""

import re
from collections.abc import Mapping
from typing import Any

from evalbot.files.values import MISSING, as_text, clipped, dig, quoted
from evalbot.scorers.reference import is_text
from evalbot.scorers.rubric import PASS_AT

_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
_KEYS = {"type", "value", "threshold", "weight", "metric"}
_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_CELL = re.compile(r"((?:not-)?([a-z][a-z0-9-]*))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_TYPES = re.compile(
    r"(i?contains|is|context|model-graded|perplexity|rouge|trace|conversation|search|tool-call)-.+|i?contains|equals"
    r"|regex|starts-with|llm-rubric|grade|factuality|javascript|fn|eval|python|ruby|webhook|similar|levenshtein|latency"
    r"|cost|perplexity|bleu|gleu|meteor|classifier|moderation|guardrails|g-eval|pi|answer-relevance|finish-reason"
    r"|select-best|max-score|word-count|skill-used|trajectory|agent-rubric"
)
"""What opens a cell as a type. Any other cell is a text that the output must equal."""
_OLD_NAMES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_REGEX_PART = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|\$", re.DOTALL)
_IN_PYTHON = {"$": r"\Z", "(?<": "(?P<", r"\s": r"(?u:\s)", r"\S": r"(?u:\S)"}


class Unsupported(Exception):
    """Its text names what cannot be honoured."""


def from_cell(cell: Any) -> dict[str, Any]:
    """The assertion in an `__expected` cell."""
    match = _CELL.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if not match or not _TYPES.fullmatch(match[2]):
        return {"type": "equals", "value": cell}
    return {"type": _OLD_NAMES.get(match[1], match[1]), "value": (match[4] or "").strip(), "threshold": match[3]}


def filled(value: Any, variables: Mapping[str, Any]) -> Any:
    """A value with each `{{name}}` replaced."""

    def variable(match: re.Match[str]) -> str:
        if not is_text(found := dig(variables, match[1])) and found != "":
            raise Unsupported(f"{quoted(match[0])}, which is {'no var' if found is MISSING else 'not text'}")
        return as_text(found)

    if isinstance(value, list):
        return [filled(each, variables) for each in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("file://", "package:")):
        raise Unsupported("a value that is loaded by `file://` or `package:`")
    if re.search(r"\{[{%#]", _VARIABLE.sub("", value)):
        raise Unsupported("a template that is more than `{{name}}`")
    return _VARIABLE.sub(variable, value)


def as_scorer(assertion: Any, variables: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(assertion, dict) or not isinstance(assertion.get("type"), str):
        raise Unsupported("an assertion with no `type`")
    name = assertion["type"]
    kind = name.removeprefix("not-")
    negate = name.startswith("not-")
    textual = kind in ("equals", "starts-with", "regex") or _CONTAINS.fullmatch(kind)
    if not textual and name not in ("is-json", "llm-rubric", "factuality"):
        raise Unsupported(quoted(name))
    if unknown := sorted(map(str, assertion.keys() - _KEYS)):
        raise Unsupported(f"an assertion's {quoted(unknown[0])}")
    if assertion.get("weight") in (0, "0"):  # other weights change a test's score, but not whether it passes
        raise Unsupported("`weight: 0`")
    value = filled(assertion.get("value"), variables)
    if name == "is-json":
        return {"type": "json_schema", "name": name, "value": value or {}}
    if value is None or (value == "" and kind != "equals"):
        raise Unsupported(f"`{name}` with no `value`")
    if textual:
        return _textual(kind, value, negate) | {"name": f"{name} {clipped(quoted(value)[1:-1], 40)}"}
    criterion = as_text(value)
    if name == "factuality":
        criterion = f"The output disagrees with no fact in this answer, though it may say less or more: {criterion}"
    return {"type": "rubric", "name": name, "criterion": criterion, "pass_at": _pass_at(assertion.get("threshold"))}


def _textual(kind: str, value: Any, negate: bool) -> dict[str, Any]:
    options: dict[str, Any] = {"negate": negate}
    if contains := _CONTAINS.fullmatch(kind):
        if not contains[2]:
            value = [value]
        elif isinstance(value, str):
            if '"' in value or "\\," in value:
                raise Unsupported(f"`{kind}` with quotes or escapes in its list")
            value = [part.strip() for part in value.split(",") if part.strip()]
        # `negate` applies to each text here, and to the whole there: "not any" is "all absent".
        match = "any" if (contains[2] == "any") != negate else "all"
        return options | {"type": "contains", "value": value, "match": match, "ignore_case": bool(contains[1])}
    if kind == "equals" and isinstance(value, dict | list):
        return options | {"type": "equals", "value": value}
    if kind == "regex":
        pattern = "(?a)" + _REGEX_PART.sub(lambda part: _IN_PYTHON.get(part[0], part[0]), as_text(value))
    else:  # evalbot's `equals` would forgive spaces at the ends
        pattern = r"\A" + re.escape(as_text(value)) + (r"\Z" if kind == "equals" else "")
    return options | {"type": "regex", "value": pattern}


def _pass_at(threshold: Any) -> float:
    """A threshold from 0 to 1 on the judge's scale of 1 to 5. As in promptfoo, it can only add to the demand."""
    try:
        if 0 <= (share := float(threshold or 0)) <= 1:
            return max(PASS_AT, round(1 + 4 * share, 6))
    except (TypeError, ValueError):
        pass
    raise Unsupported("a `threshold` that is not from 0 to 1")
