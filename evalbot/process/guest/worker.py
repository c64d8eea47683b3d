"""Calls a user's function for evalbot. It runs under the user's Python (3.8 or later), on the standard library.

Each line in is a batch of calls, and each line out is one reply, written at once so that a crash is blamed on
the right call. The lines travel on private copies of stdin and stdout: the function's own prints go to stderr.
"""

from __future__ import annotations

import gc
import importlib
import importlib.util
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from types import FunctionType

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from typing import Any

BATCH_SECONDS = 0.05
"""A batch that takes longer is handed back, so that other workers can share the rest of it."""
OBJECTS_BETWEEN_COLLECTIONS = 500_000
COROUTINE_FLAG = 0x80  # inspect.CO_COROUTINE; that module is slow to import


def load(reference: str) -> Any:
    location, _, name = reference.rpartition(":")
    found = load_file(location) if location.endswith(".py") else importlib.import_module(location)
    for part in name.split("."):
        found = getattr(found, part)
    if not callable(found):
        raise TypeError(f"{name} is not a function")
    owner, _, method = name.rpartition(".")
    if owner and isinstance(found, FunctionType) and found.__code__.co_varnames[:1] == ("self",):
        raise TypeError(f"{name} needs an instance. Add `instance = {owner}()`, and name `instance.{method}`")
    return found


def load_quickly(reference: str) -> Any:
    """A third of the time that a model's SDK takes to import, and to exit, goes to searching it for garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return load(reference)
    finally:
        gc.freeze()
        if gc.get_threshold()[0] == OBJECTS_BETWEEN_COLLECTIONS:  # the app may have set its own
            gc.set_threshold(*usual)


def load_file(location: str) -> Any:
    """Import a file so that its relative imports, and those of its neighbours, work as they do in the app."""
    path = os.path.abspath(location)
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file {location} in the checkout")
    top = os.path.dirname(path)
    while os.path.isfile(os.path.join(top, "__init__.py")) and top != os.getcwd():
        if not os.path.basename(top).isidentifier():  # no `import` can name it, so the app is run from inside it
            sys.path.insert(1, top)
        top = os.path.dirname(top)
    sys.path.insert(1, top)
    if top != os.path.dirname(path):
        name = os.path.relpath(path, top)[:-3].replace(os.sep, ".")
        return importlib.import_module(name[: -len(".__init__")] if name.endswith(".__init__") else name)
    name = os.path.relpath(path)[:-3].replace(os.sep, ".").lstrip(".")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def load_hook(reference: str, beside: str) -> Any:
    """A function that shares the process of the one at `beside`, and so must share each of its modules."""
    location, _, name = reference.rpartition(":")
    if (target := beside.rpartition(":")[0]).endswith(".py") and (module := loaded(target)):
        sys.modules.setdefault(os.path.basename(target)[:-3], module)  # as a neighbour would import it
    if not (module := loaded(location)):
        return load(reference)
    for part in name.split("."):
        module = getattr(module, part)
    return module


def loaded(location: str) -> Any:
    path = os.path.abspath(location)
    return next((m for m in list(sys.modules.values()) if getattr(m, "__dict__", {}).get("__file__") == path), None)


def taken(function: Any, offered: dict[str, Any]) -> dict[str, Any]:
    """Those of the arguments on offer that the function has a parameter for."""
    import inspect

    try:
        return {name: offered[name] for name in inspect.signature(function).parameters if name in offered}
    except ValueError:  # as for some functions that are written in C
        return {}


def plain(value: Any) -> Any:
    """A JSON value for the objects that apps commonly return: models, arrays, dataclasses, sets, dates."""
    for method in ("model_dump", "tolist", "to_dict", "dict", "isoformat"):
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if isinstance(value, Iterator):
        return list(value)
    if hasattr(value, "_value_"):
        return value._value_
    if type(value).__module__.partition(".")[0] in ("decimal", "pathlib", "uuid"):
        return str(value)
    raise TypeError(f"it returned a {type(value).__name__}, which is no JSON value: return text, a list or a dict")


encode = json.JSONEncoder(default=plain, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode


def describe(error: BaseException) -> dict[str, str]:
    import traceback

    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    summary, _, rest = f"{type(error).__name__}: {error}".rstrip(": ").partition("\n")
    trace = "".join(traceback.format_list(frames[-5:])) + rest
    return {"error": summary, "trace": trace.replace(os.getcwd() + os.sep, "")}


class Unlabelled:
    """Without the proxy, a call needs no label. contextlib is slow to import."""

    def __init__(self, *_: object) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...


class CallLoop:
    def __init__(self, reference: str) -> None:
        self.reference = reference
        self.hooks: dict[str, Any] = {}
        self.requests = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.pid = os.getpid()
        self.loop: Any = None
        self.labelled: Any = Unlabelled
        if "EVALBOT_PROXY" in os.environ:
            labels = importlib.import_module("labels")
            del sys.modules["labels"]  # the app may have a module of that name
            labels.install()
            self.labelled = labels.labelled

    def write(self, line: str) -> None:
        if os.getpid() != self.pid:  # the function forked, and its child came back here
            os._exit(0)
        self.replies.write(line.encode("utf-8", "replace") + b"\n")
        self.replies.flush()

    def send(self, message: dict[str, Any]) -> None:
        self.write(encode(message))

    def failed(self, call: dict[str, Any], began: float, error: BaseException) -> None:
        self.send({"id": call["id"], "seconds": time.perf_counter() - began, **describe(error)})

    def batches(self) -> Iterable[list[dict[str, Any]]]:
        return map(json.loads, self.requests)

    def invoke(self, function: Callable[..., Any], call: dict[str, Any]) -> Any:
        if hook := call.get("hook"):
            function = self.hooks[hook] = self.hooks.get(hook) or load_hook(hook, self.reference)
        named = {**taken(function, call["offered"]), **call["kwargs"]} if "offered" in call else call["kwargs"]
        return function(*call["args"], **named)

    def answered(self, call: dict[str, Any], began: float, output: Any) -> None:
        """What a hook returns is not used, and need not be JSON. A text is quicker to encode than an object."""
        seconds = time.perf_counter() - began
        encoded = encode(None if "hook" in call else output)
        self.write(f'{{"id":{call["id"]},"seconds":{seconds},"output":{encoded}}}')

    def serve_in_turn(self, function: Callable[..., Any]) -> None:
        for batch in self.batches():
            deadline = time.perf_counter() + BATCH_SECONDS
            for call in batch:
                began = time.perf_counter()
                if began > deadline and call is not batch[0]:
                    self.send({"handed_back": True})
                    break
                try:
                    with self.labelled(call.get("label", "-")):
                        output = self.settled(self.invoke(function, call))
                        self.answered(call, began, output)  # a generator makes its calls as it is written
                except (Exception, SystemExit) as error:
                    self.failed(call, began, error)

    def settled(self, output: Any) -> Any:
        """The value of a coroutine that a plain function, such as a decorator's wrapper, returned."""
        if not isinstance(output, Awaitable):
            return output
        import asyncio

        self.loop = self.loop or asyncio.new_event_loop()
        return self.loop.run_until_complete(output)

    async def serve_together(self, function: Callable[..., Any]) -> None:
        import asyncio

        async def answer(call: dict[str, Any]) -> None:
            began = time.perf_counter()
            try:
                with self.labelled(call.get("label", "-")):
                    output = self.invoke(function, call)
                    self.answered(call, began, await output if isinstance(output, Awaitable) else output)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                self.failed(call, began, error)

        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(limit=2**31)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), self.requests)
        running = set()
        async for line in reader:
            for call in json.loads(line):
                task = loop.create_task(answer(call))
                running.add(task)
                task.add_done_callback(running.discard)


def is_async(function: Any) -> bool:
    function = getattr(function, "func", function)
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    return bool(code and code.co_flags & COROUTINE_FLAG)


def main(reference: str) -> None:
    server = CallLoop(reference)
    own = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.getcwd(), *(entry for entry in sys.path if entry != own), os.path.abspath("src")]
    del sys.argv[1:]
    try:
        with server.labelled(f"loading-{server.pid}"):
            function = load_quickly(reference)
    except BaseException as error:
        server.send({"ready": False, **describe(error)})
        return
    server.send({"ready": True, "together": is_async(function)})
    if is_async(function):
        import asyncio

        asyncio.run(server.serve_together(function))
    else:
        server.serve_in_turn(function)


if __name__ == "__main__":
    main(sys.argv[1])
