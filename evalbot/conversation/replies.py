"""Reads what a target returns for one turn of a conversation."""

from typing import Any

from evalbot.llm.usage import is_usage
from evalbot.messages.base import RawMessage
from evalbot.messages.message import role_of, text_of
from evalbot.messages.outputs import SplitOutput, split_output


def read(output: Any) -> SplitOutput:
    return split_output(output, is_usage)


def newest(messages: list[RawMessage], asked: list[str]) -> list[RawMessage]:
    """The messages, less the conversation so far, which many agents return again. `asked` is the user's turns."""
    spoken = [at for at, message in enumerate(messages) if role_of(message) == "user" and text_of(message)]
    same = [at for at in spoken if text_of(messages[at]) == asked[-1]]
    last = same[: asked.count(asked[-1])][-1:]
    # An agent may have added to the user's words. But a list that opens with the assistant is all new, and a "user"
    # in it is the agent, prompting its own model.
    if not last and spoken and all(role_of(message) != "assistant" for message in messages[: spoken[0]]):
        last = spoken[len(asked) - 1 : len(asked)]
    return messages[last[0] + 1 :] if last else messages
