"""Puts probes into the Python files that a change edits, as they are compiled. `running/reach.py` reads the hits.

A probe looks for its function among the builtins, and does nothing without it. So it is harmless in a function that is
pickled and sent to another process, and while Python shuts down, when nothing can be imported. Hits go to a table that
all of a side's processes map into memory, so a kill loses none.
"""

from __future__ import annotations

import _ast as ast  # built in, so it loads at once, and no module of the app's can take its place
import _thread
import builtins
import marshal
import mmap
import os
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

BUILTIN = "__evalbot_probe__"
ANSWERING = 0
"""The table's first byte, which evalbot sets while the side has cases to answer."""
PLACED, RAN, RAN_OTHERWISE = 0, 1, 2
"""The three bytes of each probe."""
CHECKED_HITS = 100
"""Of a thread's hits of one probe that are for no case, the first hundred are looked into, then one in a hundred."""


class Probes:
    def __init__(self, plan_file: str) -> None:
        with open(plan_file, "rb") as file:
            table_file, self.files, self.hooks = marshal.load(file)
        with open(table_file, "r+b") as file:
            self.table = mmap.mmap(file.fileno(), 0)
        self.names = {os.path.basename(path) for path in self.files}
        self.own_code: list[CodeType] = []
        self.stray_hits: dict[tuple[int, int, int], int] = {}
        self.idle_hits: set[tuple[object, int]] = set()
        """Each thread but the main one, with a probe that it ran while there was no case to answer."""

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "exec":
            self.note_unprobed(args[0])
        elif event == "cpython.run_file":
            self.run_script(args[0])

    audit.__cantrace__ = True  # type: ignore[attr-defined]  # or a script that it runs could not be traced

    def hit(self, probe: int) -> None:
        if self.table[probe + RAN]:
            return
        kind = probe, self.table[ANSWERING], _thread.get_ident()
        count = self.stray_hits.get(kind, 0)
        if (count < CHECKED_HITS or count % CHECKED_HITS == 0) and self.is_hit_for_a_case(probe):
            self.table[probe + RAN] = 1
        else:
            self.table[probe + RAN_OTHERWISE] = 1
            self.stray_hits[kind] = count + 1

    def is_hit_for_a_case(self, probe: int) -> bool:
        """A thread that runs a probe while there is no case, or while the app loads, may do so on a timer."""
        threading: Any = sys.modules.get("threading")
        thread = getattr(threading, "_active", {}).get(_thread.get_ident())  # `current_thread` may make one up
        if thread and thread is not getattr(threading, "_main_thread", thread):
            main_frame = sys._current_frames().get(threading.main_thread().ident)
            if not (self.table[ANSWERING] and self.is_for_a_case(main_frame)):
                self.idle_hits.add((thread, probe))
            if (thread, probe) in self.idle_hits:
                return False
        return bool(self.table[ANSWERING]) and self.is_for_a_case(sys._getframe())

    def is_for_a_case(self, frame: FrameType | None) -> bool:
        """It is not while a module is being imported, or in a conversation's `reset`."""
        while frame:
            name, module = frame.f_code.co_name, frame.f_globals
            is_import = name == "<module>" and module.get("__spec__") and module.get("__name__") != "__main__"
            if is_import or name in self.hooks:
                return False
            frame = frame.f_back
        return True

    def planned(self, path: object) -> tuple[bytes, int, dict[Any, int]] | None:
        """For an edited file, or an installed copy of one: its source, its byte in the table, and its probes."""
        if not isinstance(path, str) or os.path.basename(path) not in self.names:
            return None
        real = os.path.realpath(path)
        _, installed, inside = real.rpartition("-packages" + os.sep)
        if installed:
            real = next((each for each in self.files if each.endswith(os.sep + inside)), real)
        return self.files.get(real)  # type: ignore[no-any-return]

    def compiled(self, path: str) -> CodeType | None:
        """None for a file that takes no probes, which Python then loads as usual."""
        planned = self.planned(path)
        if not planned:
            return None
        source, _, probes = planned
        try:
            with open(path, "rb") as file:
                if file.read() != source:
                    return None
            inserter = Inserter(probes)
            [tree] = inserter.probed(compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True))
            code: CodeType = compile(tree, path, "exec", dont_inherit=True)
        except Exception:  # Python reports a syntax error in its own way
            return None
        for probe in inserter.placed:
            self.table[probe + PLACED] = 1
        self.own_code.append(code)
        return code

    def note_unprobed(self, code: object) -> None:
        """As when pytest rewrites a module, or another loader compiles it."""
        planned = self.planned(getattr(code, "co_filename", None))
        if planned and not any(code is own for own in self.own_code):
            self.table[planned[1]] = 1

    def run_script(self, path: str) -> None:
        """Python compiles a script without any loader. So one that takes probes is run from here, as Python would."""
        code = self.compiled(path)
        if code is None:
            return
        main = vars(sys.modules["__main__"])
        main.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        try:
            exec(code, main)
        except SystemExit:
            raise
        except BaseException as error:
            own_frames = error.__traceback__ and error.__traceback__.tb_next
            sys.excepthook(type(error), error.with_traceback(own_frames), own_frames)
            raise SystemExit(130 if isinstance(error, KeyboardInterrupt) else 1) from None
        raise SystemExit


class Inserter:
    """Puts probes into a syntax tree. `probes` has each one's place in the table, by the position of its node."""

    def __init__(self, probes: dict[Any, int]) -> None:
        self.probes = probes
        self.placed: list[int] = []

    def probed(self, node: Any, within: tuple[Any, ...] | None = None) -> list[Any]:
        """What takes a node's place. A node in an f-string is known by its path `within` that string."""
        if not isinstance(node, ast.AST):
            return [node]
        position = None
        if isinstance(node, (ast.expr, ast.stmt)):
            position = within or (
                type(node).__name__,
                node.lineno,
                node.col_offset,
                node.end_lineno,
                node.end_col_offset,
            )
        call = self.probe_for(node, position)
        if position and isinstance(node, ast.JoinedStr):
            values = [value for value in node.values if isinstance(value, ast.FormattedValue)]
            for number, value in enumerate(values):
                self.probe_children(value, further(within or ("", *position[1:]), f"values{number}"))
        else:
            self.probe_children(node, within)
        if call is None:
            return [node]
        if isinstance(node, ast.stmt):
            return [ast.Expr(call, **start_of(node)), node]
        return [ast.BoolOp(ast.Or(), [call, node], **start_of(node))]

    def probe_children(self, node: ast.AST, within: tuple[Any, ...] | None) -> None:
        for field in node._fields:
            value = getattr(node, field, None)
            if isinstance(value, list):
                each = (self.probed(old, further(within, f"{field}{number}")) for number, old in enumerate(value))
                value[:] = [new for some in each for new in some]
            elif isinstance(value, ast.AST):
                setattr(node, field, self.probed(value, further(within, field))[0])

    def probe_for(self, node: ast.AST, position: tuple[Any, ...] | None) -> ast.Call | None:
        if position not in self.probes:
            return None
        self.placed.append(self.probes[position])
        # The app may have given any plain name, such as `getattr`, another meaning.
        source = f"__build_class__.__self__.__dict__.get({BUILTIN!r}, {{}}.get)({self.placed[-1]})"
        call: ast.Call = compile(source, "", "eval", ast.PyCF_ONLY_AST).body  # type: ignore[attr-defined]
        move(call, start_of(node))
        return call


def further(within: tuple[Any, ...] | None, step: str) -> tuple[Any, ...] | None:
    return within and (f"{within[0]}.{step}", *within[1:])


def move(node: ast.AST, place: dict[str, Any]) -> None:
    """Gives a node, and all that are in it, one place."""
    if isinstance(node, ast.expr):
        vars(node).update(place)
    for value in (getattr(node, field, None) for field in node._fields):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                move(child, place)


def start_of(node: Any) -> dict[str, Any]:
    """A probe has no width, so that a tracer does not see the last line of its node run."""
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": column}


def install(plan_file: str) -> None:
    if not hasattr(sys, "addaudithook"):  # a Python older than 3.8, which the app has started
        return
    try:
        probes = Probes(plan_file)
    except OSError:  # as in a process that may not write to the table
        return
    get_code = SourceFileLoader.get_code

    def get_probed_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        """A subclass, such as a type checker's, has changes of its own to make."""
        code = probes.compiled(loader.path) if type(loader) is SourceFileLoader else None
        return code or get_code(loader, name)

    SourceFileLoader.get_code = get_probed_code  # type: ignore[method-assign, assignment]
    setattr(builtins, BUILTIN, probes.hit)
    sys.addaudithook(probes.audit)
