"""Finds the tool calls in an agent's output, as the common SDKs write them.

One walk serves them all, since they differ mostly in spelling. It reads a call wherever something says that it is
one, passes over results, definitions and other speakers, and refuses whatever else might hold a call.

The walk carries `key`, which the value stands under, and `aside`, which is true off the way to the model's answer, as
in metadata. On the way everything must be recognised, and aside only what suggests a call.
"""

import re
from dataclasses import replace
from typing import Any

from evalbot.errors import Unscorable
from evalbot.files import limits
from evalbot.files.fences import unwrapped
from evalbot.files.values import MISSING, composed, parsed, quoted, same
from evalbot.messages.base import ToolCall
from evalbot.messages.shapes import CALL, HISTORIES, HOLDERS, SUGGESTIVE, holds_no_call, is_answer, is_no_call
from evalbot.messages.spelling import (
    ARGUMENT_KEYS,
    ID_KEYS,
    NAME_KEYS,
    Fields,
    fields_of,
    first_of,
    has_arguments,
    kind_of,
)

_ABOUT_CALLS = re.compile(r"(?<![a-z])(available|allowed|max|parallel|ids?|plan|tokens?|details)(?![a-z])")
_CALL_IN_TEXT = re.compile(
    r"""<\|?(tool_call|tool_use|tool_code|function_call|function=|invoke\s|python_tag)|\[TOOL_CALLS\]|^Action Input:"""
    r"""|["']?\b(tool_?[cC]alls|function_?[cC]all)["']?(: ?|=)[\[{A-Z](?!\])|\A\s*[\w.]+\(.*\)\s*\Z"""
    r"""|["'](name|tool|toolName|action)["']: ?["'][\w.-]+["'],\s*["'](arguments|args|\w*input|parameters)["']""",
    re.MULTILINE,
)


def calls_of(output: Any) -> list[ToolCall]:
    """Raises `Unscorable` for an output that might hold a call which cannot be read."""
    return _walk(decoded(output), "output")


def decoded(output: Any) -> Any:
    """The value of an output that is JSON or JSON Lines, fenced or not. Any other output is returned as it is."""
    value = parsed(unwrapped(output)) if isinstance(output, str) else output
    if isinstance(value, str) and re.match(r"""\s*(\[\s*[{"']|\{\s*["'])""", value):
        value = [parsed(line) for line in value.split("\n") if line.strip()]
        if any(isinstance(line, str) for line in value):  # neither JSON nor JSON Lines
            raise _unknown(output)
    if limits.too_deep(value):
        raise Unscorable(f"the output is {limits.TOO_DEEP}.")
    return value


def call_in(item: dict[str, Any]) -> ToolCall | None:
    """The call that an object is, given that it stands where a call should."""
    fields = fields_of(item)
    kind = kind_of(fields)
    if "role" in fields or (kind and not CALL.fullmatch(kind)):
        return None
    if isinstance(fields.get("function"), dict):
        fields = fields_of(fields["function"])
    name = first_of(fields, NAME_KEYS)
    return _call(name, first_of(fields, ARGUMENT_KEYS)) if isinstance(name, str) else None


def _walk(value: Any, key: str, *, aside: bool = False) -> list[ToolCall]:
    listed = bool(CALL.fullmatch(key))
    value = parsed(value) if listed else value
    if isinstance(value, dict):
        return _in_object(value, key, aside=aside and not listed)
    if isinstance(value, list):
        return _in_list(value, key, aside=aside and not listed)
    if value is None or value == "" or (aside and not listed):
        return []
    if listed or not isinstance(value, str) or _CALL_IN_TEXT.search(value):
        raise _unknown(value)
    return []


def _in_list(items: list[Any], key: str, *, aside: bool) -> list[ToolCall]:
    calls: list[ToolCall] = []
    by_id: dict[str, list[ToolCall]] = {}
    for item in items:
        item_calls = _in_item(item, items, key, aside=aside)
        is_turn = isinstance(item, dict) and bool(kind_of(fields_of(item)) or call_in(item))
        for call in item_calls:
            earlier = by_id.setdefault(str(call.id), []) if call.id else []
            # A step repeats the calls of those before it. But some servers use one id again in each turn.
            if not any(_same(old, call) and not (is_turn and old.raw == call.raw) for old in earlier):
                calls.append(call)
                earlier.append(call)
    return calls


def _in_item(item: Any, items: list[Any], key: str, *, aside: bool) -> list[ToolCall]:
    if key == "intermediate_steps" and isinstance(item, list):
        return _walk(item[:1], "output")  # an action, and its result
    if isinstance(item, str) and not aside and key not in ("content", "parts"):
        if key != "output" and not CALL.fullmatch(key):
            raise _unknown(items)
        return [_call(item, MISSING, raw=item)]
    return _walk(item, key, aside=aside)


def _in_object(item: dict[str, Any], key: str, *, aside: bool) -> list[ToolCall]:
    fields = fields_of(item)
    kind = kind_of(fields)
    call = _typed_call(fields, kind)
    if not call and is_no_call(fields, kind):
        return []
    holders = _holder_keys(fields, kind)
    lists = _call_keys(fields, aside=aside)
    if not call and not lists:
        call = _own_call(item, fields, key, holders, aside=aside)
    if call:
        return [replace(call, id=first_of(fields, ID_KEYS, None), raw=item)]

    if isinstance(fields.get("text"), str):
        holders.append("text")
    known = list(dict.fromkeys([*lists, *holders]))
    rest = {name: part for name, part in fields.items() if name not in known and not holds_no_call(name, part)}
    views = [_walk(fields.get(name), name, aside=aside and name not in lists) for name in known]
    calls = _with_calls_beside(views, fields, rest, aside=aside)
    if calls or lists:
        return calls
    if SUGGESTIVE.search(kind) or not (aside or is_answer(fields, kind, key, holders, rest)):
        raise _unknown(item)
    return []


def _holder_keys(fields: Fields, kind: str) -> list[str]:
    """The keys of an object that lead on to the model's answer."""
    keys = [name for name in HOLDERS if name in fields]
    keys += [name for name, part in fields.items() if isinstance(part, dict) and HISTORIES & part.keys()]
    if kind == "ai":  # LangChain has two ways to wrap a message
        keys.append("data")
    elif "lc" in fields:
        keys.append("kwargs")
    return keys


def _call_keys(fields: Fields, *, aside: bool) -> list[str]:
    """The keys of an object that say that they hold calls, such as `tool_calls`."""
    keys = [name for name in fields if CALL.fullmatch(name) and name not in ("function", "tool")]
    return [name for name in keys if not (aside and isinstance(fields[name], int))]  # a count, as in a usage


def _own_call(item: dict[str, Any], fields: Fields, key: str, holders: list[str], *, aside: bool) -> ToolCall | None:
    """The call that an object is itself. Raises `Unscorable` if it looks like one, and nothing says that it is."""
    with_arguments = has_arguments(fields)
    if not with_arguments and any(isinstance(fields.get(name), list | dict) for name in holders):
        return None
    call = call_in(item)
    if call is None:
        if with_arguments and isinstance(first_of(fields, NAME_KEYS), str):
            raise _unknown(item)
        return None
    if kind_of(fields) or not (aside or key == "steps"):
        return call
    if with_arguments or not aside:
        raise _unknown(item)
    return None


def _with_calls_beside(views: list[list[ToolCall]], fields: Fields, rest: Fields, *, aside: bool) -> list[ToolCall]:
    """All of an object's calls: the `views` under its known keys, and those in the `rest` of its fields."""
    beside = {name: _walk(part, "", aside=True) for name, part in rest.items()}
    calls = _merged([*views, *beside.values(), _built_in(fields)])
    names = [call.name for call in calls]
    for name, part in rest.items():
        is_count = (calls or aside) and isinstance(part, int | float)
        explained = beside[name] or part == names or is_count
        if part and not explained and SUGGESTIVE.search(name) and not _ABOUT_CALLS.search(name):
            raise _unknown({name: part})
    return calls


def _typed_call(fields: Fields, kind: str) -> ToolCall | None:
    """The calls that have their tool's name in their type."""
    written = fields.get("type")
    if not isinstance(written, str) or first_of(fields, ("tool_name", "name")) is not MISSING:
        return None
    if written.startswith("tool-") and {"tool_call_id", "state"} <= fields.keys():  # a part of Vercel's UI message
        return _call(written.removeprefix("tool-"), fields.get("input", MISSING))
    if kind.endswith("_call") and not CALL.fullmatch(kind):  # a tool that is built into OpenAI's API
        left_out = {"type", "status", "result", "results", "output", "outputs", *ID_KEYS}
        arguments = fields.get("action") or {key: part for key, part in fields.items() if key not in left_out and part}
        return _call(kind.removesuffix("_call"), arguments)
    return None


def _built_in(fields: Fields) -> list[ToolCall]:
    """The calls to the tools that are built into Gemini."""
    queries = fields.get("web_search_queries")
    uses = {"code_execution": fields.get("executable_code"), "google_search": queries and {"queries": queries}}
    return [_call(name, arguments, raw=fields) for name, arguments in uses.items() if arguments]


def _merged(views: list[list[ToolCall]]) -> list[ToolCall]:
    """An object may list a call under several keys. The fullest list gives the order."""
    merged: list[ToolCall] = []
    for view in sorted(filter(None, views), key=len, reverse=True):
        unmatched = list(merged)
        for new in view:
            twins = (at for at, old in enumerate(unmatched) if _is_twin(old, new))
            if (at := next(twins, None)) is None:
                merged.append(new)
            else:
                del unmatched[at]
    return merged


def _is_twin(old: ToolCall, new: ToolCall) -> bool:
    if old.id and new.id:
        return bool(old.id == new.id) and old.name == new.name
    return _same(old, new)


def _same(left: ToolCall, right: ToolCall) -> bool:
    return left.name == right.name and same(left.arguments_or_empty, right.arguments_or_empty)


def _call(name: str, arguments: Any, raw: Any = None) -> ToolCall:
    return ToolCall(composed(name), composed(parsed(arguments)), raw=raw)


def _unknown(value: Any) -> Unscorable:
    return Unscorable(
        f"{quoted(value)} may hold a tool call, in a shape that is not known. Return a list of `{{name, arguments}}`, "
        "or name the part that holds the calls in `field`."
    )
