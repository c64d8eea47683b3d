"""Finds the messages in an output: a text, a message, several messages, or an object that holds these."""

from collections.abc import Callable
from typing import Any, NamedTuple

from evalbot.files.values import as_text
from evalbot.messages.base import RawMessage
from evalbot.messages.message import from_assistant, is_message, text_of

_HOLDERS = ("messages", "reply", "answer", "response", "output", "content", "text", "message")
_APART = ("state", "context")
"""These are never a part of what is said."""
_BLOCKS = ("text", "output_text", "tool_use", "thinking")

IsUsage = Callable[[str, object], bool]
"""Tells by a field's key and value whether it counts tokens. Such a field is left out."""


class SplitOutput(NamedTuple):
    messages: list[RawMessage]
    """As they were written, so that their writer can send them to its model again."""
    fields: dict[str, Any]
    """What came beside them, such as `state`."""


def split_output(output: Any, is_usage: IsUsage) -> SplitOutput:
    """There is always a message: an output that holds none is taken for the assistant's text."""
    if isinstance(output, list):
        return _split_list(output, is_usage)
    if not isinstance(output, dict):
        return SplitOutput([from_assistant("" if output is None else as_text(output))], {})
    if output.keys() == {"name", "arguments"}:
        return _split_list([output], is_usage)
    apart = {key: output[key] for key in _APART if key in output}
    rest = {key: value for key, value in output.items() if key not in apart}
    if is_message(rest):
        return SplitOutput([_sendable(rest, is_usage)], apart)
    choices = rest.get("choices")
    if isinstance(choices, list) and choices and _holds_messages(choices[0]):
        return SplitOutput(split_output(choices[0], is_usage).messages, apart | _response_fields(rest))
    return _split_wrapper(rest, apart, is_usage)


def _split_list(items: list[Any], is_usage: IsUsage) -> SplitOutput:
    if not items:
        return SplitOutput([from_assistant("")], {})
    if not any(map(is_message, items)):
        return SplitOutput([_as_one_message(items)], {})
    whole = SplitOutput([], {})
    for item in items:
        if isinstance(item, dict) and not is_message(item):
            whole.messages.append(item)  # such as a bare call, which is kept for whoever reads the calls
        else:
            part = split_output(item, is_usage)
            whole.messages.extend(part.messages)
            whole.fields.update(part.fields)
    return whole


def _as_one_message(items: list[Any]) -> RawMessage:
    """A list that has no message is the blocks of one, or its calls, or else its text."""
    if any(isinstance(item, dict) and item.get("type") in _BLOCKS for item in items):
        return from_assistant(items)
    if all(map(_is_bare_call, items)):
        return from_assistant("") | {"tool_calls": items}
    return from_assistant(as_text(items))


def _split_wrapper(wrapper: dict[str, Any], apart: dict[str, Any], is_usage: IsUsage) -> SplitOutput:
    """An object that is no message, such as `{answer, sources}` or an SDK's whole response."""
    rest = {key: value for key, value in wrapper.items() if not is_usage(key, value)}
    holders = [key for key in _HOLDERS if rest.get(key) is not None]
    if not holders:
        is_blank = rest.keys() <= {"tool_calls", *_HOLDERS}
        return SplitOutput([from_assistant("" if is_blank else as_text(rest))], rest | apart)
    listed = next((key for key in holders if _holds_messages(rest[key])), None)
    if listed is None:
        inner = split_output(next((rest[key] for key in holders if rest[key]), ""), is_usage)
        return SplitOutput(inner.messages, inner.fields | rest | apart)
    messages, fields = split_output(rest.pop(listed), is_usage)
    text = next((rest[key] for key in holders if isinstance(rest.get(key), str)), None)
    if text and text != text_of(messages[-1]):
        messages.append(from_assistant(text))
    if "object" in rest:
        return SplitOutput(messages, apart | _response_fields(rest))
    return SplitOutput(messages, fields | rest | apart)


def _response_fields(response: dict[str, Any]) -> dict[str, Any]:
    """What is kept of an SDK's whole response. Its other fields, such as its id, say nothing about the answer."""
    return {"tool_calls": response["tool_calls"]} if response.get("tool_calls") else {}


def _holds_messages(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    return isinstance(value, dict) and (is_message(value) or is_message(value.get("message")))


def _is_bare_call(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    has_name = not item.keys().isdisjoint(("name", "tool", "tool_name"))
    has_arguments = not item.keys().isdisjoint(("arguments", "args", "input"))
    return "function" in item or (has_name and (has_arguments or len(item) == 1))


def _sendable(message: RawMessage, is_usage: IsUsage) -> RawMessage:
    """The message, less what an API gives with a message, but refuses to be given."""
    if "role" not in message:
        return message
    if "stop_reason" in message:
        return {"role": message["role"], "content": message.get("content")}
    kept = {key: value for key, value in message.items() if value is not None and not is_usage(key, value)}
    return kept if "parts" in kept else {"role": message["role"], "content": None} | kept
