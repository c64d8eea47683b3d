"""Users' Jinja templates. They run in evalbot's own process, so they get no code, no other files, and limits."""

import json
import posixpath
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, Template, TemplateNotFound, TemplateSyntaxError, meta
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalbot.errors import Invalid, listing
from evalbot.files import limits
from evalbot.files.source import Source

Values = Mapping[str, Any]

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)+)\}\}", re.DOTALL)
_POWER_BITS = 10_000


@dataclass(slots=True)
class Reads:
    """What some templates use, with those that they include."""

    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    complete: bool = True
    """False if one includes a file whose name is known only when it runs."""


class _Json(str):
    """What `tojson` gives."""


class Chat(list[Any]):
    """The messages of a conversation, as a prompt's `input`. As a text, it is what the user said last."""

    def __str__(self) -> str:
        return str(self[-1]["content"])


def plain(value: Any) -> str:
    """A value as text: JSON rather than Python's spelling, and nothing for null."""
    if isinstance(value, Chat):
        return str(value)
    if value is None:
        return ""
    return value if isinstance(value, str) else _to_json(value)


def in_json(value: Any) -> str:
    """A value for a JSON text, in which the template has the quotes around a string."""
    if isinstance(value, _Json):
        return value
    return _to_json(value)[1:-1] if isinstance(value, str) else _to_json(value)


class Sandbox(ImmutableSandboxedEnvironment):
    """The templates of one checkout. `escape` turns each value into text. Every failure is `Invalid`."""

    intercepted_binops = frozenset(["*", "**"])

    def __init__(self, root: Path, escape: Callable[[Any], str] = plain) -> None:
        super().__init__(
            loader=FunctionLoader(self._read),
            undefined=StrictUndefined,
            finalize=escape,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.filters["tojson"] = _to_json  # Jinja's own is made for HTML
        self._root = root.resolve()
        self._files: set[str] = set()

    def file(self, name: str) -> Callable[[Values], str]:
        """Compile a file, and those that it includes by name."""
        with self._guarded(name):
            template = self.get_template(name)
        self.reads([name])
        return lambda values: self._render(name, template, values)

    def reads(self, names: Iterable[str]) -> Reads:
        reads = Reads()
        for name in names:
            with self._guarded(name):
                self._follow(name, reads)
        return reads

    def text(self, source: str, name: str) -> Callable[[Values], str]:
        with self._guarded(name):
            template = self.from_string(source)
        return lambda values: self._render(name, template, values)

    def value(self, source: Any, name: str) -> Callable[[Values], Any]:
        """Compile each text in a JSON value. One that is a single expression keeps that expression's type."""
        if isinstance(source, dict):
            fields = {key: self.value(item, f"{name}.{key}") for key, item in source.items()}
            return lambda values: {key: field(values) for key, field in fields.items()}
        if isinstance(source, list):
            items = [self.value(item, f"{name}.{index}") for index, item in enumerate(source)]
            return lambda values: [item(values) for item in items]
        if not isinstance(source, str):
            return lambda _: source
        if whole := _ONE_EXPRESSION.fullmatch(source.strip()):
            spelt = self.text("{{ (" + whole[1] + ") | tojson }}", name)
            return lambda values: json.loads(spelt(values))
        return self.text(source, name)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `input.items` means the case's field, where it has one.
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # One such operation could take all memory before the time limit is looked at.
        if operator == "**":
            large = isinstance(left, int) and isinstance(right, int) and left.bit_length() * right > _POWER_BITS
        else:
            large = any(
                isinstance(items, str | list | tuple) and isinstance(n, int) and len(items) * n > limits.PROMPT_CHARS
                for items, n in ((left, right), (right, left))
            )
        if large:
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)

    def join_path(self, template: str, parent: str) -> str:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(parent), template))
        return beside if (self._root / beside).is_file() else template

    def _read(self, name: str) -> tuple[str, str, None] | None:
        path = (self._root / name).resolve()
        if not path.is_relative_to(self._root) or ".git" in map(str.lower, path.relative_to(self._root).parts):
            raise PermissionError(f"`{name}` is outside the checkout's own files, so a template cannot read it")
        if not path.is_file():
            return None
        self._files.add(name)
        return Source(path, name).text(), name, None

    def _follow(self, name: str, reads: Reads) -> None:
        if name in reads.files:
            return
        reads.files.add(name)
        if found := self._read(name):  # an absent one may be `ignore missing`
            self.get_template(name)  # so that an unknown filter is reported with its file
            tree = self.parse(found[0], name, name)
            reads.names |= meta.find_undeclared_variables(tree)
            for included in meta.find_referenced_templates(tree):
                if included is None:
                    reads.complete = False
                else:
                    self._follow(self.join_path(included, name), reads)

    def _render(self, name: str, template: Template, values: Values) -> str:
        parts = []
        size = 0
        with self._guarded(name, values):
            for part in template.generate(values):
                parts.append(part)
                if (size := size + len(part)) > limits.PROMPT_CHARS:
                    raise OverflowError(f"the text is over the limit of {limits.PROMPT_CHARS:,} characters")
        return "".join(parts)

    @contextmanager
    def _guarded(self, name: str, values: Values | None = None) -> Iterator[None]:
        try:
            with limits.time_limit(limits.TEMPLATE_SECONDS):
                yield
        except Invalid:
            raise
        except TemplateSyntaxError as error:
            place = f"{error.name}:{error.lineno}" if error.name else name
            raise Invalid(f"{place}: this is not valid Jinja: {(error.message or '').rstrip('.')}.") from None
        except Exception as error:  # an expression can raise anything
            frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
            place = next((f"{file}:{line}" for file, line in reversed(frames) if file in self._files), name)
            raise Invalid(f"{place}: {_reason(error, values or {})}") from None


def _reason(error: Exception, values: Values) -> str:
    if isinstance(error, TemplateNotFound):
        return f"there is no file `{error.name}`. The path is relative to the root of the checkout."
    if isinstance(error, TimeoutError):
        return f"the template took over the limit of {limits.TEMPLATE_SECONDS:g} seconds. Simplify its loops."
    if isinstance(error, RecursionError):
        return "the template is nested too deeply, or includes itself."
    if unknown := re.fullmatch(r"'(\w+)' is undefined", str(error)):
        hint = "To pass another field of the case, name it in the target's `with`."
        return f"`{unknown[1]}` is undefined. The template has {listing(values)}. {hint}"
    return f"{str(error).rstrip('.') or type(error).__name__}."


def _to_json(value: Any, indent: int | None = None) -> _Json:
    # Filters such as `map` give iterators. An undefined name raises its own error in `list`.
    return _Json(json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent, default=list))
