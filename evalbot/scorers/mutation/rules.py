"""The rules' names, and how surely each makes an answer wrong."""

from dataclasses import dataclass
from typing import Any, Literal

Path = tuple[str | int, ...]
Severity = Literal["high", "medium", "low"]

SEVERITY: dict[str, Severity] = {
    # Wrong whatever the task.
    "empty answer": "high",
    "question echoed": "high",
    "another case's answer": "high",
    "negation": "high",
    "changed number": "high",
    "flipped boolean": "high",
    "dropped call": "high",
    "wrong tool": "high",
    # Wrong unless the part does not matter, or the code does the same without it.
    "dropped sentence": "medium",
    "changed value": "medium",
    "dropped key": "medium",
    "dropped item": "medium",
    "changed argument": "medium",
    "relevant item dropped": "medium",
    "changed operator": "medium",
    "changed comparison": "medium",
    "changed constant": "medium",
    "dropped statement": "medium",
    # Worse, in a way that a suite may choose to allow.
    "relevant item demoted": "low",
    "reversed ranking": "low",
}


@dataclass(frozen=True, slots=True)
class Edit:
    rule: str
    value: Any
    path: Path = ()
    """Where `value` goes, within what the rule was given."""

    def under(self, *steps: str | int) -> "Edit":
        return Edit(self.rule, self.value, (*steps, *self.path))
