"""Some servers leave a model's thinking in its reply, before the answer."""

import re

_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
"""What opens thinking, and what closes it."""
_OPENING = re.compile(
    rf"\s*({'|'.join(map(re.escape, _MARKS))})(?! (?:is|are|and|tags?|blocks?|opens|starts|marks) )",
    re.IGNORECASE | re.ASCII,
)
"""A reply that begins "<think> is a tag" only mentions it."""
_LONE_CLOSING = r"(?<![ `'\"(])</think(?:ing)?>(?=\s*\S)|(?<=[.!?] )</think(?:ing)?>(?= *\r?\n\s*\S)"
"""One that is quoted, or stands in a sentence as a word would, is only mentioned."""
_ENDING = r"<\|(?:return|end)\|>\s*\Z"


def answer_in(reply: str) -> str:
    """The reply less its leading thinking. Raises `ValueError` if that is all there is."""
    start = _lone_end(reply)
    while opening := _OPENING.match(reply, start):
        closing = re.compile(re.escape(_MARKS[opening[1].lower()]), re.IGNORECASE).search(reply, opening.end())
        start = closing.end() if closing else len(reply)
    if not start:
        return reply
    if answer := re.sub(_ENDING, "", reply[start:]).lstrip():
        return answer
    raise ValueError("The reply is all thinking, with no answer. If it was cut off, raise `max_tokens`.")


def _lone_end(reply: str) -> int:
    """Where the thinking ends, if the chat template opened it in the prompt. JSON and code may quote the tag."""
    closing = re.search(_LONE_CLOSING, reply) if "</think" in reply and not _OPENING.match(reply) else None
    before = reply[: closing.start()] if closing else ""
    quoted = "<think" in before or before.count("`") % 2 or before.lstrip().startswith(("{", '["', "[{"))
    return closing.end() if closing and not quoted else 0
