"""The systems under test, one module a kind."""

from evalbot.kinds import Kinds
from evalbot.targets.base import Target

KINDS: Kinds[type[Target]] = Kinds(
    __name__,
    {
        "python": "function:FunctionTarget",
        "command": "command:CommandTarget",
        "http": "http:HttpTarget",
        "prompt": "prompt:PromptTarget",
        "results": "results:ResultsTarget",
    },
)
"""By the key that names the kind in a suite's `target`."""
