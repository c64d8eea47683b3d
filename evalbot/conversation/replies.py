"""Reads what a target returns for one turn: a text, a message, several messages, or an object that holds these."""

from typing import Any, NamedTuple

from evalbot.files.values import as_text
from evalbot.llm.usage import is_usage
from evalbot.transcripts import Message

_HOLDERS = ("messages", "reply", "answer", "response", "output", "content", "text", "message")
_APART = ("state", "context")
"""These are never a part of what is said."""
_ROLES = {"ai": "assistant", "model": "assistant", "human": "user", "developer": "system", "function": "tool"}
_LANGCHAIN_TYPES = ("ai", "human", "system", "tool")
_OPENAI_ITEMS = ("function_call", "function_call_output", "reasoning")
_BLOCKS = ("text", "output_text", "tool_use", "thinking")


class Returned(NamedTuple):
    messages: list[Message]
    """As the target wrote them, so that it can send them to its model again."""
    fields: dict[str, Any]
    """What came beside them, such as `state`."""


def read(output: Any) -> Returned:
    if isinstance(output, list) and any(map(_is_message, output)):
        # Any other object among messages, such as a bare call, is kept for whoever reads the calls.
        parts = [Returned([i], {}) if isinstance(i, dict) and not _is_message(i) else read(i) for i in output]
        fields = {key: value for part in parts for key, value in part.fields.items()}
        return Returned([message for part in parts for message in part.messages], fields)
    if isinstance(output, list) and any(isinstance(item, dict) and item.get("type") in _BLOCKS for item in output):
        return Returned([said(output)], {})
    if isinstance(output, list) and output and all(isinstance(item, dict) and _is_call(item) for item in output):
        return Returned([said("") | {"tool_calls": output}], {})
    if isinstance(output, dict) and output.keys() == {"name", "arguments"}:
        return read([output])
    if not isinstance(output, dict):
        return Returned([said("" if output is None or output == [] else as_text(output))], {})
    apart = {key: output[key] for key in _APART if key in output}
    rest = {key: value for key, value in output.items() if key not in apart}
    if _is_message(rest):
        return Returned([_sendable(rest)], apart)
    # The other fields of an SDK's whole response, such as its id, say nothing about the answer.
    of_response = apart | ({"tool_calls": rest["tool_calls"]} if rest.get("tool_calls") else {})
    if isinstance(choices := rest.get("choices"), list) and choices and _holds_messages(choices[0]):
        return Returned(read(choices[0]).messages, of_response)
    rest = {key: value for key, value in rest.items() if not is_usage(key, value)}
    holders = [key for key in _HOLDERS if rest.get(key) is not None]
    if not holders:
        return Returned([said("" if rest.keys() <= {"tool_calls", *_HOLDERS} else as_text(rest))], rest | apart)
    listed = next((key for key in holders if _holds_messages(rest[key])), None)
    if listed is None:
        inner = read(next((rest[key] for key in holders if rest[key]), ""))
        return Returned(inner.messages, inner.fields | rest | apart)
    messages, fields = read(rest.pop(listed))
    text = next((rest[key] for key in holders if isinstance(rest.get(key), str)), None)
    if text and text != text_of(messages[-1]):
        messages.append(said(text))
    return Returned(messages, of_response if "object" in rest else fields | rest | apart)


def newest(messages: list[Message], asked: list[str]) -> list[Message]:
    """Less the conversation so far, which many agents return again. `asked` is all that the user has said."""
    spoken = [at for at, message in enumerate(messages) if role_of(message) == "user" and text_of(message)]
    same = [at for at in spoken if text_of(messages[at]) == asked[-1]]
    last = same[: asked.count(asked[-1])][-1:]
    # An agent may have added to the user's words. But a list that opens with the assistant is all new, and a "user"
    # in it is the agent, prompting its own model.
    if not last and spoken and all(role_of(message) != "assistant" for message in messages[: spoken[0]]):
        last = spoken[len(asked) - 1 : len(asked)]
    return messages[last[0] + 1 :] if last else messages


def said(content: Any) -> Message:
    return {"role": "assistant", "content": content}


def role_of(message: Message) -> str:
    """An item with no speaker, such as a call, is the assistant's."""
    kind = "tool" if message.get("type") == "tool_result" else message.get("type")
    role = str(message.get("role") or (kind if kind in _LANGCHAIN_TYPES else "assistant"))
    return _ROLES.get(role.lower(), role.lower())


def text_of(message: Message) -> str:
    """What a message says, without thoughts, calls and results."""
    if _is_thought(message):
        return ""
    content = message.get("content") or message.get("parts")
    if not isinstance(content, list):
        return as_text(content or message.get("refusal") or message.get("text") or "")
    texts = (block.get("text") if isinstance(block, dict) else block for block in content if not _is_thought(block))
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def _is_thought(block: Any) -> bool:
    return isinstance(block, dict) and bool(block.get("thought") or block.get("type") in ("thinking", "reasoning"))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str):
        return not value.keys().isdisjoint(("content", "parts", "tool_calls", "function_call"))
    return value.get("type") in _OPENAI_ITEMS or (value.get("type") in _LANGCHAIN_TYPES and "content" in value)


def _holds_messages(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value, value.get("message")] if isinstance(value, dict) else []
    return any(map(_is_message, parts))


def _is_call(item: dict[str, Any]) -> bool:
    return "function" in item or (
        not item.keys().isdisjoint(("name", "tool", "tool_name"))
        and (len(item) == 1 or not item.keys().isdisjoint(("arguments", "args", "input")))
    )


def _sendable(message: Message) -> Message:
    """Less what an API gives with a message, but refuses to be given."""
    if "role" not in message:
        return message
    if "stop_reason" in message:
        return {"role": message["role"], "content": message.get("content")}
    kept = {key: value for key, value in message.items() if value is not None and not is_usage(key, value)}
    return kept if "parts" in kept else {"role": message["role"], "content": None} | kept
