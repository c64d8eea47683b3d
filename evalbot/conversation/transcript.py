"""Builds a conversation's output, in one shape whichever SDK the target uses. `messages.transcript` describes it."""

from typing import Any

from evalbot.conversation.replies import newest, read
from evalbot.errors import Unscorable
from evalbot.files.values import as_text, parsed
from evalbot.messages.base import RawMessage, ToolCall
from evalbot.messages.calls import calls_of
from evalbot.messages.message import from_assistant, read_message, role_of, text_of
from evalbot.messages.outputs import SplitOutput
from evalbot.messages.results import pop_answered
from evalbot.messages.transcript import latest_state, messages_of

_OWN_KEYS = ("messages", "turns", "ended", "tool_calls")
"""A field of the target's cannot have these names. Its calls are in the messages."""


class Transcript:
    def __init__(self) -> None:
        self.history: list[RawMessage] = []
        """What the target is given: the user's turns, and its own messages as it wrote them."""
        self.spoken: list[RawMessage] = []
        """What the user has seen of it."""
        self._messages: list[RawMessage] = []
        self._turns: list[dict[str, Any]] = []
        self._asked: list[str] = []
        self._calls = 0
        self._unanswered: list[ToolCall] = []
        self._numbers: dict[int, str] = {}
        """By the identity of each call that is unanswered."""

    def ask(self, text: str) -> None:
        self._asked.append(text)
        for messages in (self.history, self.spoken, self._messages):
            messages.append({"role": "user", "content": text})

    def answer(self, returned: SplitOutput) -> None:
        own = (newest(returned.messages, self._asked) if self._asked else returned.messages) or [from_assistant("")]
        self.history += own
        start = len(self._messages)
        for message in self._calls_beside(returned.fields, own) + own:
            self._add(message)
        texts = [each for each in self._messages[start:] if each["role"] == "assistant" and text_of(each)]
        # What comes with a call is often the model's note to itself.
        self.spoken += [
            from_assistant(text_of(each)) for each in texts if "tool_calls" not in each or each is texts[-1]
        ]
        fields = {key: value for key, value in returned.fields.items() if key not in _OWN_KEYS}
        self._turns.append(fields | {"reply": text_of(texts[-1]) if texts else ""})

    def output(self, ended: str) -> dict[str, Any]:
        state = latest_state(self._turns)
        last = self._turns[-1] if self._turns else {}
        return {"reply": "", **state, **last, "messages": self._messages, "turns": self._turns, "ended": ended}

    def _calls_beside(self, fields: dict[str, Any], own: list[RawMessage]) -> list[RawMessage]:
        """A message for the calls that the target lists apart from its messages, as in `{answer, tool_calls}`."""
        beside = {key: value for key, value in fields.items() if key not in ("state", "context", "content", "role")}
        texts = [key for key in ("message", "output", "text") if not isinstance(beside.get(key), list | dict)]
        holder = from_assistant(None) | {key: value for key, value in beside.items() if key not in texts}
        try:
            calls = calls_of(holder)
            known = calls_of(own) if calls else []
        except Unscorable:
            return [holder]
        return [holder] if any(call not in known for call in calls) else []

    def _add(self, message: RawMessage) -> None:
        try:
            role, text, calls, results = read_message(message)
        except Unscorable:  # kept as it is, so that `tool_calls` does not take it for a message with no call
            self._messages.append(from_assistant(None) | message | {"role": "assistant"})
            return
        if role == "assistant" and (text or calls or "role" in message):
            listed = {"tool_calls": list(map(self._numbered, calls))} if calls else {}
            self._messages.append(from_assistant(text) | listed)
        elif text and role != "tool":  # such as a reminder that the agent gives its model
            self._messages.append({"role": "system", "content": text})
        for result in results:
            call = pop_answered(self._unanswered, result)
            about = {"tool_call_id": self._numbers.pop(id(call)), "name": call.name} if call else {}
            self._messages.append({"role": "tool", **about, "content": as_text(result.value)})

    def _numbered(self, call: ToolCall) -> dict[str, Any]:
        self._calls += 1
        self._unanswered.append(call)
        self._numbers[id(call)] = number = f"call_{self._calls}"
        function = {"name": call.name, "arguments": as_text(call.arguments_or_empty)}
        return {"id": number, "type": "function", "function": function}


def as_output(written: Any) -> dict[str, Any]:
    """The output of a conversation that was recorded, or written as a fixture, in any shape that a target returns."""
    value = parsed(written)
    if messages_of(value) is not None:
        return dict(value)
    whole = read(value)
    transcript = Transcript()
    turn: list[RawMessage] = []
    for message in whole.messages:
        if role_of(message) == "user" and text_of(message):
            if transcript.history:
                transcript.answer(SplitOutput(turn, {}))
            transcript.ask(text_of(message))
            turn = []
        else:
            turn.append(message)
    if turn:  # a recording may end with the user's goodbye
        transcript.answer(SplitOutput(turn, whole.fields))
    return {key: part for key, part in whole.fields.items() if key not in _OWN_KEYS} | transcript.output("script")
