"""Finds the files that ship with evalbot, and renders its own templates."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def shipped(path: str) -> Path:
    """A folder of the project, such as `templates`: beside the package in a clone, inside it in a wheel."""
    package = Path(__file__).parent
    inside = package / "_data"
    return (inside if inside.is_dir() else package.parent) / path


def environment(filters: Mapping[str, Callable[..., Any]]) -> "Environment":
    """A Jinja environment over `templates/`. It escapes nothing: each format brings its own filters."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    env = Environment(
        loader=FileSystemLoader(shipped("templates")),
        optimized=False,  # a template is rendered once or twice, so that would cost more than it saves
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    env.filters.update(filters)
    return env
