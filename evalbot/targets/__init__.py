"""The systems under test, one module a kind."""

from evalbot.targets.base import Target
from evalbot.targets.command import CommandTarget
from evalbot.targets.function import FunctionTarget
from evalbot.targets.http import HttpTarget
from evalbot.targets.prompt import PromptTarget
from evalbot.targets.results import ResultsTarget

KINDS: dict[str, type[Target]] = {
    "python": FunctionTarget,
    "command": CommandTarget,
    "http": HttpTarget,
    "prompt": PromptTarget,
    "results": ResultsTarget,
}
"""By the key that names the kind in a suite's `target`."""
