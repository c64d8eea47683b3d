"""Where a changed node of a Python file takes its probe, and what it shows when that probe runs."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalbot.change.coverage.file_kinds import is_named_as_prompt
from evalbot.change.coverage.passages import is_prose

Position = tuple[str, int, int, int, int]
"""A node's type, and the line and column of its start and end. The guest finds the node again by these."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_CONTAINERS = (ast.Dict, ast.List, ast.Tuple, ast.Set)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
NO_EFFECT = (ast.Import, ast.ImportFrom, ast.Pass)
_OPERATORS = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)
_LOGGING = {"print", "debug", "info", "warning", "warn", "error", "exception", "critical"}
_WITH_FALLBACK = {"get", "getenv", "getattr", "pop", "setdefault", "next"}
_AROUND_PROSE = {"dedent", "cleandoc", "strip", "lstrip", "rstrip", "Field"}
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


def position(node: ast.AST) -> Position:
    assert isinstance(node, ast.expr | ast.stmt)
    return type(node).__name__, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def text_of(node: ast.AST) -> str | None:
    """A string's text, with `{}` for each value in an f-string."""
    if isinstance(node, ast.JoinedStr):
        return "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class Syntax:
    """One side's tree."""

    def __init__(self, side: str, tree: ast.Module) -> None:
        self._side = side
        self._places: dict[ast.AST, tuple[ast.AST, str]] = {}
        """By node, its parent and the parent's field that holds it."""
        for parent in ast.walk(tree):
            for field, value in ast.iter_fields(parent):
                for child in value if isinstance(value, list) else [value]:
                    if is_node(child):
                        self._places[child] = parent, field

    def whole(self, node: ast.AST) -> Iterator[NodeEdit]:
        """For a node that only this side has: an edit for it, and one for each part that may not run with it."""
        if isinstance(node, NO_EFFECT):
            return
        yield from self.own(node)
        yield from self.conditional_parts(node)

    def own(self, node: ast.AST) -> Iterator[NodeEdit]:
        """The edit for a node, without those for its parts. There is none for one that only holds others."""
        if self.is_prose(node):
            yield self._prose(node)
        elif not self._only_holds(node):
            yield self.edit(node)

    def edit(self, node: ast.AST) -> NodeEdit:
        lines = self._lines(node)
        if site := self._site(node):
            return NodeEdit(self._side, lines, [self._address(site)], proves=self._proves(node, site))
        constant = self._constant(node)
        uses = self._uses(constant) if constant else []
        return NodeEdit(self._side, lines, uses, constant=constant if uses else None)

    def is_prose(self, node: ast.AST) -> bool:
        """Text that may be meant for a model. Text that is logged, raised or compared is only code."""
        text = text_of(node)
        if text is None or isinstance(self._parent(node), ast.JoinedStr):
            return False
        is_short_prompt = len(text.split()) > 1 and is_named_as_prompt(" ".join(self._names(node)))
        return bool(self._documented(node)) or ((is_prose(text) or is_short_prompt) and not self._is_message(node))

    def rebinding(self, statement: ast.AST, name: str) -> NodeEdit:
        """For an import that gives a name another meaning. To run the import does not try that."""
        uses = self._uses(name)
        return NodeEdit(self._side, self._lines(statement), uses, constant=name if uses else None)

    def loads(self, name: str) -> bool:
        return name in self._loads

    def conditional_parts(self, node: ast.AST) -> Iterator[NodeEdit]:
        """An edit for each part of a node that may not run with it, and for the prose in it."""
        if isinstance(node, _FUNCTIONS):  # a new function's signature is tried when its body runs
            for part in (node.args, *node.decorator_list):
                yield from (self._prose(each) for each in ast.walk(part) if self.is_prose(each))
        children = node.body if isinstance(node, _FUNCTIONS) else filter(is_node, ast.iter_child_nodes(node))
        for child in children:
            if isinstance(child, ast.stmt) or self._is_conditional(child) or self.is_prose(child):
                yield from self.whole(child)
            else:
                yield from self.conditional_parts(child)

    def _prose(self, node: ast.AST) -> NodeEdit:
        statement = next(each for each, _ in self._lineage(node) if isinstance(each, ast.stmt))
        edit = replace(self.edit(node), proves=False, literal=position(node), statement=self._lines(statement, True))
        if documented := self._documented(node):
            return replace(edit, probes=(), docstring_of=documented)
        if self._only_holds(statement) and not isinstance(statement, DEFINITIONS):
            edit = replace(edit, lines=edit.statement)  # its name may be all that changes
        return replace(edit, name=" ".join(self._names(node)))

    def _only_holds(self, node: ast.AST) -> bool:
        """Whether a node does nothing but hold others: a definition, a handler, or a name for some prose."""
        if isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign | ast.keyword) and node.value:
            return self._is_only_prose(node.value)
        if isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.match_case)):
            # An empty one has its effect too, as when it overrides a method.
            return not all(isinstance(each, NO_EFFECT) or _is_bare_constant(each) for each in node.body)
        return isinstance(node, ast.comprehension)

    def _is_only_prose(self, node: ast.AST) -> bool:
        """Prose, as it stands, joined to more, or in a call that only tidies it or makes it a field's description."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return self._is_only_prose(node.left) and self._is_only_prose(node.right)
        if isinstance(node, ast.Call) and _last_name(node.func) in _AROUND_PROSE:
            given = [*node.args, *(each.value for each in node.keywords)]
            if not given and isinstance(node.func, ast.Attribute):
                given = [node.func.value]
            return len(given) == 1 and self._is_only_prose(given[0])
        return self.is_prose(node)

    def _site(self, node: ast.AST) -> ast.AST | None:
        """The nearest node that can take a probe, from this one up. Only a function's body can."""
        site = None
        for each, field in self._lineage(node):
            parent = self._parent(each)
            if isinstance(parent, (*_FUNCTIONS, ast.Lambda)) and field == "body":
                return site or each
            if field in (*_DECLARING, "format_spec") or isinstance(parent, ast.arguments | ast.ClassDef):
                site = None
            elif site is None and _takes_probe(each) and not isinstance(parent, ast.JoinedStr):
                site = each
        return None

    def _address(self, site: ast.AST) -> Position:
        """Pythons disagree on the positions inside an f-string, so a node there goes by its path from that string."""
        address, path = position(site), ""
        for each, field in self._lineage(site):
            if isinstance(each, ast.JoinedStr) and path:
                address = (path, *position(each)[1:])
            children = getattr(self._parent(each), field, None)
            if isinstance(self._parent(each), ast.JoinedStr) and children:
                children = [child for child in children if isinstance(child, ast.FormattedValue)]
            path = f".{field}{children.index(each) if isinstance(children, list) else ''}{path}"
        return address

    def _proves(self, node: ast.AST, site: ast.AST) -> bool:
        """Whether the edit at `node` has had its effect once `site` has run."""
        for each, field in self._lineage(node):
            if each is site:
                break
            declares = field in _DECLARING or isinstance(each, ast.arguments | ast.ExceptHandler | ast.match_case)
            loop_target = field == "target" and isinstance(self._parent(each), ast.For | ast.comprehension)
            if declares or loop_target or self._is_conditional(each):
                return False
        return not (isinstance(site, DEFINITIONS) or self._is_table_entry(node) or self._is_fallback(node))

    def _is_conditional(self, node: ast.AST) -> bool:
        parent, field = self._places[node]
        if isinstance(parent, ast.BoolOp):
            return node is not parent.values[0]
        if isinstance(parent, ast.comprehension):
            first, *_ = getattr(self._parent(parent), "generators", [None])
            return field == "ifs" or (field == "iter" and parent is not first)
        if isinstance(parent, ast.Compare):
            return node in parent.comparators[1:]
        return field in _CONDITIONAL.get(type(parent), ()) or isinstance(node, ast.ExceptHandler | ast.match_case)

    def _is_table_entry(self, node: ast.AST) -> bool:
        """An entry of a table is evaluated with the table, whether or not anything looks it up."""
        if node in self._calling:
            return False
        table = None
        for each, field in self._lineage(self._parent(node) or node):
            if field == "slice" and isinstance(each, _CONTAINERS):
                return False  # as in `frame[["a", "b"]]`, which uses each entry
            if isinstance(each, _CONTAINERS):
                table = each
            elif not isinstance(each, ast.UnaryOp | ast.BinOp):
                return table is not None and isinstance(
                    each, ast.Assign | ast.AnnAssign | ast.Subscript | ast.Attribute
                )
        return False

    def _is_fallback(self, node: ast.AST) -> bool:
        """Such a value is evaluated whether or not it is needed."""
        call = self._parent(node)
        if not (isinstance(node, ast.Constant | ast.Name) and isinstance(call, ast.Call)):
            return False
        return _last_name(call.func) in _WITH_FALLBACK and len(call.args) > 1 and node is call.args[-1]

    def _is_message(self, node: ast.AST) -> bool:
        for each, _ in self._lineage(node):
            if isinstance(each, ast.Raise | ast.Assert | ast.Compare):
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
        return target.id if isinstance(target, ast.Name) and not others and statement not in self._calling else None

    def _uses(self, constant: str) -> list[Position]:
        """Where to put probes to see each use. None at all if some use is outside a function."""
        sites = [self._site(use) for use in self._loads.get(constant, ())]
        return [self._address(site) for site in sites if site] if all(sites) else []

    @cached_property
    def _calling(self) -> set[ast.AST]:
        """The nodes that have a call in them."""
        return {each for node in self._places if isinstance(node, ast.Call) for each, _ in self._lineage(node)}

    @cached_property
    def _loads(self) -> dict[str, list[ast.Name]]:
        loads: dict[str, list[ast.Name]] = {}
        for node in self._places:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                loads.setdefault(node.id, []).append(node)
        return loads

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


def _is_bare_constant(node: ast.AST) -> bool:
    """A docstring, or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_node(value: object) -> bool:
    """An operator is only a property of the node that it is in."""
    return isinstance(value, ast.AST) and not isinstance(value, _OPERATORS)


def _last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
