"""Finds what tools returned in an agent's output, and the call that each result answers."""

import re
from dataclasses import replace
from typing import Any

from evalbot.files.values import MISSING, composed, parsed
from evalbot.messages.base import ToolCall, ToolResult
from evalbot.messages.calls import calls_of, decoded
from evalbot.messages.spelling import ID_KEYS, NAME_KEYS, fields_of, first_of, has_arguments, kind_of

_RESULT = re.compile(r"tool|function|tool_message|(\w+_)?(tool|call|function)_(result|output|return|response)s?")
_RESULT_KEYS = ("content", "output", "result", "response")
_TEXT_KEYS = {"type", "text", "citations", "annotations", "cache_control"}


def calls_with_results(output: Any) -> list[ToolCall]:
    """The calls of `calls_of`, each with its result if the output has one."""
    calls = calls_of(output)
    unanswered = list(calls)
    values = {}
    for result in results_of(decoded(output), calls):
        values[id(pop_answered(unanswered, result))] = result.value
    return [replace(call, result=values.get(id(call), MISSING)) for call in calls]


def results_of(value: Any, calls: list[ToolCall]) -> list[ToolResult]:
    """The results that a value's calls hold themselves, and then those that stand apart from their calls."""
    own = [result for call in calls if (result := _own_result(call))]
    return own + _separate_results(value, "")


def pop_answered(unanswered: list[ToolCall], result: ToolResult) -> ToolCall | None:
    """Take out the first call that a result answers."""
    for index, call in enumerate(unanswered):
        if _answers(result, call):
            return unanswered.pop(index)
    return None


def _answers(result: ToolResult, call: ToolCall) -> bool:
    if result.raw_call:
        return call.raw is result.raw_call
    if call.id and result.id:
        return str(call.id) == str(result.id)
    return result.name in (None, call.name)


def _own_result(call: ToolCall) -> ToolResult | None:
    """The result in a call such as `{name, arguments, result}`."""
    if isinstance(call.raw, dict):
        for key in ("result", "output"):
            if call.raw.get(key) is not None:
                return ToolResult(_unwrapped(call.raw[key]), raw_call=call.raw)
    return None


def _separate_results(value: Any, key: str) -> list[ToolResult]:
    """`key` is the one that the value stands under."""
    if isinstance(value, list):
        return [result for item in value for result in _separate_results(item, key)]
    if not isinstance(value, dict):
        return []
    fields = fields_of(value)
    kind = kind_of(fields)
    content = next((fields[name] for name in _RESULT_KEYS if name in fields), MISSING)
    is_result = content is not MISSING and _RESULT.fullmatch(kind or key)
    is_call = kind in ("tool", "function") and has_arguments(fields)
    inner = [result for name, part in fields.items() for result in _separate_results(part, name)]
    if not is_result or is_call or (inner and kind == "tool"):  # Vercel's message of that role holds several
        return inner
    return [ToolResult(_unwrapped(content), first_of(fields, ID_KEYS, None), first_of(fields, NAME_KEYS, None))]


def _unwrapped(value: Any) -> Any:
    """A result that is blocks of text is that text, and JSON text is its value."""
    if isinstance(value, list) and value and all(map(_is_text_block, value)):
        value = "\n".join(block["text"] for block in value)
    return composed(parsed(value))


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get("text"), str) and block.keys() <= _TEXT_KEYS
