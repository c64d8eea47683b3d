"""The smallest nodes in which two versions of a Python file differ.

Lines would not do: one line can hold both arms of a condition, a lambda, or the body of an empty comprehension.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest
from typing import Any

from evalbot.calls import BASE, HEAD
from evalbot.change.coverage.passages import is_prose

Position = tuple[str, int, int, int, int]
"""A node's type, and the line and column of its start and end. The guest finds the node again by these."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_CONTAINERS = (ast.Dict, ast.List, ast.Tuple, ast.Set)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NO_EFFECT = (ast.Import, ast.ImportFrom, ast.Pass)
_OPERATORS = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)
_LOGGING = {"print", "debug", "info", "warning", "warn", "error", "exception", "critical"}
_DECLARING = {"annotation", "returns", "type_params", "pattern", "decorator_list"}
"""The fields of a node that say how something is to be called or matched, which running it does not try."""
_CONDITIONAL: dict[type[ast.AST], set[str]] = {
    ast.IfExp: {"body", "orelse"},
    ast.Lambda: {"body"},
    ast.Assert: {"msg"},
    **{kind: {"elt", "key", "value"} for kind in _COMPREHENSIONS},
}
"""By the type of a node, the fields that may not be evaluated when it is."""


@dataclass(frozen=True)
class NodeEdit:
    side: str
    """The head for what is new or changed, and the base for what is removed."""
    lines: range
    """From 0."""
    probes: Sequence[Position] = ()
    """If none of these runs, no case reaches the edit. There are none where that cannot be told."""
    proves: bool = False
    """If the probe runs, a case does reach the edit."""
    literal: Position | None = None
    """Set for prose, which only counts as reached once it is sent."""
    name: str = ""
    """Of the variable, the argument or the function that the prose belongs to."""
    statement: range = range(0)
    """The lines of the statement that holds the prose."""
    docstring_of: ast.AST | None = None
    constant: str | None = None
    """The module's constant, where the `probes` are at its uses. Another file may use it too."""


def edits_between(old: ast.Module, new: ast.Module) -> list[NodeEdit]:
    return list(_Differ(_Syntax(BASE, old), _Syntax(HEAD, new)).lists(old.body, new.body))


def position(node: ast.AST) -> Position:
    assert isinstance(node, ast.expr | ast.stmt)
    return type(node).__name__, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def text_of(node: ast.AST) -> str | None:
    """A string's text, with `{}` for each value in an f-string."""
    if isinstance(node, ast.JoinedStr):
        return "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class _Differ:
    def __init__(self, old: "_Syntax", new: "_Syntax") -> None:
        self._old = old
        self._new = new

    def lists(self, old: Sequence[ast.AST], new: Sequence[ast.AST]) -> Iterator[NodeEdit]:
        for olds, news, equal in _aligned(old, new, _dump):
            if equal:
                continue
            # What is left is paired again, by looks alone, so that an edited function meets its old self.
            for some_olds, some_news, _ in _aligned(olds, news, _looks):
                for before, after in zip_longest(some_olds, some_news):
                    yield from self._nodes(before, after)

    def _nodes(self, old: ast.AST | None, new: ast.AST | None) -> Iterator[NodeEdit]:
        if old and new and _looks(old) == _looks(new):
            if _dump(old) != _dump(new):
                yield from self._inside(old, new)
            return
        if new:
            yield from self._new.whole(new)
        if old and (not new or isinstance(old, ast.stmt)):
            yield from self._old.whole(old)

    def _inside(self, old: ast.AST, new: ast.AST) -> Iterator[NodeEdit]:
        """For two nodes of one type."""
        if isinstance(new, _NO_EFFECT):
            return
        if text_of(new) is not None and text_of(old) != text_of(new):
            yield from self._new.whole(new)
            if self._old.is_prose(old):
                yield from self._old.whole(old)
            return
        for (field, before), (_, after) in zip(_fields(old), _fields(new), strict=True):
            if _is_nodes(before) and _is_nodes(after):
                yield from self.lists(before, after)
            elif _is_node(before) or _is_node(after):
                yield from self._nodes(before, after)
            elif _dump(before) != _dump(after) and field != "kind":
                yield self._new.edit(new)


class _Syntax:
    """One side's tree."""

    def __init__(self, side: str, tree: ast.Module) -> None:
        self._side = side
        self._tree = tree
        self._places: dict[ast.AST, tuple[ast.AST, str]] = {}
        """By node, its parent and the parent's field that holds it."""
        for parent in ast.walk(tree):
            for field, value in ast.iter_fields(parent):
                for child in value if isinstance(value, list) else [value]:
                    if _is_node(child):
                        self._places[child] = parent, field

    def whole(self, node: ast.AST) -> Iterator[NodeEdit]:
        """For a node that only this side has: an edit for it, and one for each part that may not run with it."""
        if isinstance(node, _NO_EFFECT):
            return
        if not self.is_prose(node) and not self._only_holds(node):
            yield self.edit(node)
        yield from self._parts(node)

    def edit(self, node: ast.AST) -> NodeEdit:
        lines = self._lines(node)
        if site := self._site(node):
            return NodeEdit(self._side, lines, [position(site)], proves=self._proves(node, site))
        constant = self._constant(node)
        uses = self._uses(constant) if constant else []
        return NodeEdit(self._side, lines, uses, constant=constant if uses else None)

    def is_prose(self, node: ast.AST) -> bool:
        """Text that may be meant for a model. A message that is logged or raised is only code."""
        text = text_of(node)
        if text is None or isinstance(self._parent(node), ast.JoinedStr):
            return False
        return bool(self._documented(node)) or (is_prose(text) and not self._is_message(node))

    def _parts(self, node: ast.AST) -> Iterator[NodeEdit]:
        if self.is_prose(node):
            yield self._prose(node)
            return
        if isinstance(node, _FUNCTIONS):  # a new function's signature is tried when its body runs
            for part in (node.args, *node.decorator_list):
                yield from (self._prose(each) for each in ast.walk(part) if self.is_prose(each))
        children = node.body if isinstance(node, _FUNCTIONS) else filter(_is_node, ast.iter_child_nodes(node))
        for child in children:
            if isinstance(child, ast.stmt) or self._is_conditional(child):
                yield from self.whole(child)
            else:
                yield from self._parts(child)

    def _prose(self, node: ast.AST) -> NodeEdit:
        statement = next(each for each, _ in self._lineage(node) if isinstance(each, ast.stmt))
        edit = replace(self.edit(node), proves=False, literal=position(node), statement=self._lines(statement, True))
        if documented := self._documented(node):
            return replace(edit, probes=(), docstring_of=documented)
        return replace(edit, name=" ".join(self._names(node)))

    def _only_holds(self, node: ast.AST) -> bool:
        """Whether a node does nothing but hold others: a definition, a handler, or a name for some prose."""
        if isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign | ast.keyword) and node.value:
            return self.is_prose(node.value)
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            return not all(isinstance(statement, _NO_EFFECT) for statement in node.body)
        return isinstance(node, _DEFINITIONS)

    def _site(self, node: ast.AST) -> ast.AST | None:
        """The nearest node that can take a probe, from this one up. Only a function's body can."""
        site = None
        for each, field in self._lineage(node):
            parent = self._parent(each)
            if isinstance(parent, (*_FUNCTIONS, ast.Lambda)) and field == "body":
                return site or each
            if field in _DECLARING or isinstance(parent, ast.JoinedStr | ast.arguments | ast.ClassDef):
                site = None
            elif site is None and _takes_probe(each):
                site = each
        return None

    def _proves(self, node: ast.AST, site: ast.AST) -> bool:
        """Whether the edit at `node` has had its effect once `site` has run."""
        for each, field in self._lineage(node):
            if each is site:
                break
            declares = field in _DECLARING or isinstance(each, ast.arguments | ast.ExceptHandler | ast.match_case)
            loop_target = field == "target" and isinstance(self._parent(each), ast.For | ast.comprehension)
            if declares or loop_target or self._is_conditional(each):
                return False
        return not (isinstance(site, _DEFINITIONS) or self._is_table_entry(node))

    def _is_conditional(self, node: ast.AST) -> bool:
        parent, field = self._places[node]
        if isinstance(parent, ast.BoolOp):
            return node is not parent.values[0]
        if isinstance(parent, ast.comprehension):
            return field == "ifs"
        return field in _CONDITIONAL.get(type(parent), ()) or isinstance(node, ast.ExceptHandler | ast.match_case)

    def _is_table_entry(self, node: ast.AST) -> bool:
        """An entry of a table is evaluated with the table, whether or not anything looks it up."""
        if any(isinstance(each, ast.Call) for each in ast.walk(node)):
            return False
        table = None
        for each, _ in self._lineage(self._parent(node) or node):
            if isinstance(each, _CONTAINERS):
                table = each
            elif not isinstance(each, ast.UnaryOp | ast.BinOp):
                return table is not None and isinstance(
                    each, ast.Assign | ast.AnnAssign | ast.Subscript | ast.Attribute
                )
        return False

    def _is_message(self, node: ast.AST) -> bool:
        for each, _ in self._lineage(node):
            if isinstance(each, ast.Raise | ast.Assert):
                return True
            if isinstance(each, ast.Call) and _last_name(each.func) not in ("format", "join"):
                return _last_name(each.func) in _LOGGING or isinstance(self._parent(each), ast.Raise)
            if isinstance(each, ast.stmt):
                break
        return False

    def _documented(self, node: ast.AST) -> ast.AST | None:
        """The function, class or module in which a string stands as a statement."""
        statement = self._parent(node)
        return self._parent(statement) if isinstance(statement, ast.Expr) and isinstance(node, ast.Constant) else None

    def _names(self, node: ast.AST) -> Iterator[str]:
        for each, _ in self._lineage(node):
            if isinstance(each, ast.keyword):
                yield each.arg or ""
            elif isinstance(each, ast.Assign):
                yield from map(_last_name, each.targets)
            elif isinstance(each, ast.AnnAssign | ast.AugAssign):
                yield _last_name(each.target)

    def _constant(self, node: ast.AST) -> str | None:
        """The name that a node is the value of, where nothing is called to make that value."""
        *_, (statement, _), _ = self._lineage(node)
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return None
        target, *others = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        calls = any(isinstance(each, ast.Call) for each in ast.walk(statement))
        return target.id if isinstance(target, ast.Name) and not (others or calls) else None

    def _uses(self, constant: str) -> list[Position]:
        """Where to put probes to see each use. None at all if some use is outside a function."""
        sites = [self._site(use) for use in self._loads if use.id == constant]
        return [position(site) for site in sites if site] if all(sites) else []

    @cached_property
    def _loads(self) -> list[ast.Name]:
        return [node for node in ast.walk(self._tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]

    def _lines(self, node: ast.AST, with_body: bool = False) -> range:
        """Those of the nearest node that has a place. Of a compound statement, only its first lines."""
        placed = next(each for each, _ in self._lineage(node) if hasattr(each, "lineno"))
        first, last = getattr(placed, "lineno", 1), getattr(placed, "end_lineno", 1)
        body = getattr(placed, "body", None)
        if body and isinstance(body, list) and not with_body:
            last = max(first, body[0].lineno - 1)
        return range(first - 1, last)

    def _parent(self, node: ast.AST) -> ast.AST | None:
        return self._places[node][0] if node in self._places else None

    def _lineage(self, node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
        """A node and its ancestors, each with the field of its parent that holds it."""
        while node in self._places:
            parent, field = self._places[node]
            yield node, field
            node = parent
        yield node, ""


def _takes_probe(node: ast.AST) -> bool:
    """A probe goes before a statement, or turns an expression into `probe() or expression`."""
    if isinstance(node, ast.stmt):
        return True
    if isinstance(node, ast.Tuple) and any(isinstance(each, ast.Slice) for each in node.elts):
        return False
    is_value = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return isinstance(node, ast.expr) and is_value and not isinstance(node, ast.Starred | ast.Slice)


def _aligned(
    old: Sequence[ast.AST], new: Sequence[ast.AST], key: Callable[[ast.AST], str]
) -> Iterator[tuple[Sequence[ast.AST], Sequence[ast.AST], bool]]:
    """Runs of the two lists that go together, and whether their keys are equal."""
    matcher = SequenceMatcher(None, list(map(key, old)), list(map(key, new)), autojunk=False)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        yield old[old_start:old_stop], new[new_start:new_stop], tag == "equal"


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    for field, value in ast.iter_fields(node):
        # In a dict, `**other` has no key.
        yield field, [each for each in value if each is not None] if isinstance(value, list) else value


def _is_node(value: object) -> bool:
    """An operator is only a property of the node that it is in."""
    return isinstance(value, ast.AST) and not isinstance(value, _OPERATORS)


def _is_nodes(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_node, value))


def _dump(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_dump, value))
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)


def _looks(node: ast.AST) -> str:
    """What two nodes must share for the one to count as an edit of the other."""
    name = ""
    if isinstance(node, _DEFINITIONS):
        name = node.name
    elif isinstance(node, ast.Assign):
        name = _dump(node.targets)
    elif isinstance(node, ast.Constant):
        name = type(node.value).__name__
    return f"{type(node).__name__} {name}"


def _last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
