"""The systems under test, one module a kind."""

from evalbot.targets.base import Target
from evalbot.targets.command import CommandTarget
from evalbot.targets.function import FunctionTarget

KINDS: dict[str, type[Target]] = {
    "python": FunctionTarget,
    "command": CommandTarget,
}
"""By the key that names the kind in a suite's `target`."""
