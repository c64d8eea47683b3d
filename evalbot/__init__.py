"""An eval gate for pull requests. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalbot.errors import EvalbotError
    from evalbot.llm.base import Model
    from evalbot.pipeline.api import compare, load_suite, run
    from evalbot.records import Case, Cell, Finding, Result, Row, Run, SuiteResult
    from evalbot.suite.model import Suite

__all__ = [
    "Case",
    "Cell",
    "EvalbotError",
    "Finding",
    "Model",
    "Result",
    "Row",
    "Run",
    "Suite",
    "SuiteResult",
    "compare",
    "load_suite",
    "run",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name in __all__:
        for module in ("records", "errors", "llm.base", "pipeline.api"):
            if hasattr(home := import_module(f"evalbot.{module}"), name):
                return getattr(home, name)
    raise AttributeError(f"module 'evalbot' has no attribute {name!r}")
