"""The keys of `conversation`, and what a case's input means under it."""

from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from evalbot.errors import Invalid, suggest
from evalbot.files import limits
from evalbot.files.cells import structure
from evalbot.files.values import as_text
from evalbot.llm.spec import ModelSpec
from evalbot.options import Count, Options, Text, function_files, is_function

ID_PREFIX = "e7a1b07c"
ID_PATTERN = rf"{ID_PREFIX}(?:-?[0-9a-f]{{4}}){{6}}"
"""A conversation's id is a UUID that can be told from any other, so that the proxy can leave it out of its keys."""
LAST_WORDS = "last_words"
"""A field of the output, set where the simulated user ended the conversation in a message that also had words."""
_TEXT_KEYS = ("user", "content", "input")
_GOAL_KEYS = ("goal", "persona")
_FORMS = "Write a list of the user's turns, or `{goal: ..., persona: ...}`."


class ConversationSpec(Options):
    user: Annotated[ModelSpec, BeforeValidator(lambda value: value, json_schema_input_type=str | ModelSpec)] = Field(
        default_factory=ModelSpec
    )
    """The model that plays the user in a case with a `goal`."""
    max_turns: Annotated[Count, Field(le=limits.TURNS)] = 10
    """The most turns that it takes."""
    reset: Text | None = None
    """FILE:FUNCTION or a shell line, which runs before each conversation."""

    @property
    def reset_function(self) -> str | None:
        return self.reset if self.reset and is_function(self.reset) else None

    def sources(self) -> list[str]:
        """The files, relative to the checkout, whose content decides what the user says."""
        return function_files(self.user.function) if self.user.function else []


class ScriptedTurn(NamedTuple):
    text: str
    fields: dict[str, Any]
    """What else is written with it, such as `expected`. Only scorers see these."""


class Goal(NamedTuple):
    goal: str
    persona: str | None


def script_of(written: Any) -> list[ScriptedTurn] | Goal:
    """A case's input as the user's part. Raises `Invalid` if it is neither form."""
    value = structure(written)
    if isinstance(value, dict) and value.keys().isdisjoint(_TEXT_KEYS):
        return _goal(value)
    turns = value if isinstance(value, list) else [value]
    if not turns:
        raise Invalid(f"it has no turn. {_FORMS}")
    if len(turns) > limits.TURNS:
        raise Invalid(f"it is over the limit of {limits.TURNS:,} turns. Split it.")
    return [_turn(turn, number) for number, turn in enumerate(turns, 1)]


def is_simulated(written: Any) -> bool:
    return isinstance(script_of(written), Goal)


def _goal(value: dict[str, Any]) -> Goal:
    for key in value:
        if key not in _GOAL_KEYS:
            raise Invalid(f"its `input` has the unknown key `{key}`. {suggest(str(key), _GOAL_KEYS)} {_FORMS}")
    goal, persona = (as_text(value[key]).strip() if value.get(key) else None for key in _GOAL_KEYS)
    if not goal:
        raise Invalid(f"its `input` has no `goal`. {_FORMS}")
    return Goal(goal, persona)


def _turn(written: Any, number: int) -> ScriptedTurn:
    fields = dict(written) if isinstance(written, dict) else {"user": written}
    if (role := fields.pop("role", "user")) != "user":
        raise Invalid(f"turn {number} has the role `{role}`. List only what the user says: the target gives the rest.")
    text = next((fields.pop(key) for key in _TEXT_KEYS if key in fields), None)
    if isinstance(text, bool) or not isinstance(text, str | int | float) or not as_text(text).strip():
        raise Invalid(f"turn {number} has no text. Write it in quotes, or as `{{user: ..., expected: ...}}`.")
    return ScriptedTurn(text if isinstance(text, str) else as_text(text), fields)
