"""Reads the output of a conversation, as a row holds it.

That output is `{reply, messages, turns, ended}`, with the `state` and other fields of the target's last turn. Each
message has a `role` and a `content`, as in OpenAI's chat. An assistant's may have `tool_calls`, each of which is
`{id, type, function: {name, arguments}}`, and a result has the role `tool`. Calls are numbered, so two conversations
that went alike have equal outputs. One that ended in an error has its transcript so far.
"""

from typing import Any

Message = dict[str, Any]


def messages_of(output: Any) -> list[Message] | None:
    """The whole transcript, or None for an output that is not a conversation's."""
    if not (isinstance(output, dict) and {"reply", "turns", "ended"} <= output.keys()):
        return None
    messages = output.get("messages")
    sound = isinstance(messages, list) and all(isinstance(each, dict) and "role" in each for each in messages)
    return messages if sound else None


def is_whole(output: Any) -> bool:
    """Whether the target gave this output, and it is not what was left of a conversation that failed."""
    return output is not None and (messages_of(output) is None or output["ended"] != "error")


def latest_state(turns: list[dict[str, Any]]) -> dict[str, Any]:
    """`{state}`, or nothing. A turn's `state` holds until another takes its place."""
    return next(({"state": turn["state"]} for turn in reversed(turns) if "state" in turn), {})
