"""The systems under test, one module a kind."""

from evalbot.targets.base import Target
from evalbot.targets.command import CommandTarget
from evalbot.targets.function import FunctionTarget
from evalbot.targets.http import HttpTarget
from evalbot.targets.prompt import PromptTarget

KINDS: dict[str, type[Target]] = {
    "python": FunctionTarget,
    "command": CommandTarget,
    "http": HttpTarget,
    "prompt": PromptTarget,
}
"""By the key that names the kind in a suite's `target`."""
