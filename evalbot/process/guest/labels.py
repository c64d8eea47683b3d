"""Tells evalbot's proxy which answer each model call belongs to, by a header that goes to the proxy alone.

The label follows the work through coroutines and thread pools. A call from anywhere else has none.
"""

from __future__ import annotations

import contextvars
import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from typing import Any

HEADER = "x-evalbot-call"
PROXY = os.environ.get("EVALBOT_PROXY", "")
current: contextvars.ContextVar[list[str]] = contextvars.ContextVar("evalbot_label")


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """Work that outlives an answer, such as a queue's task, may serve other answers, and so must say that."""
    holder = [label]
    token = current.set(holder)
    try:
        yield
    finally:
        holder[0] = "stale"
        current.reset(token)


def header_for(url: object) -> dict[str, str]:
    holder = current.get(None)
    return {HEADER: holder[0]} if holder and str(url).startswith(PROXY) else {}


def before(owner: Any, name: str, prepare: Callable[..., object]) -> None:
    """Have `prepare` see the arguments of each call of a method. It may change those that have names."""
    original = getattr(owner, name, None)

    def method(*args: Any, **named: Any) -> Any:
        prepare(*args, named=named)
        return original(*args, **named)  # type: ignore[misc]

    if original:
        setattr(owner, name, functools.wraps(original)(method))


def label_request(_: object, *args: Any, named: dict[str, Any]) -> None:
    request = args[0] if args else named["request"]
    request.headers.update(header_for(request.url))


def label_aiohttp(_: object, *args: Any, named: dict[str, Any]) -> None:
    named["headers"] = {**dict(named.get("headers") or {}), **header_for(args[1] if args[1:] else "")}


def label_urllib(_: object, request: Any, *__: object, named: dict[str, Any]) -> None:
    request.unredirected_hdrs.update(header_for(request.full_url))


def patch_pool(module: Any) -> None:
    submit = module.ThreadPoolExecutor.submit

    def labelled_submit(pool: Any, function: Any, /, *args: Any, **named: Any) -> Any:
        holder = current.get(["-"])

        def work() -> Any:
            token = current.set(holder)
            try:
                return function(*args, **named)
            finally:
                current.reset(token)

        return submit(pool, work)

    module.ThreadPoolExecutor.submit = labelled_submit


def patch_httpx(module: Any) -> None:
    before(module.Client, "send", label_request)
    before(module.AsyncClient, "send", label_request)


PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": patch_httpx,
    "httpx2": patch_httpx,
    "aiohttp": lambda module: before(module.ClientSession, "_request", label_aiohttp),
    "requests": lambda module: before(module.Session, "send", label_request),
    "urllib.request": lambda module: before(module.OpenerDirector, "_open", label_urllib),
    "concurrent.futures.thread": patch_pool,
}


class PatchOnImport:
    finding = False

    def find_spec(self, name: str, *_: object) -> Any:
        if name not in PATCHES or self.finding:
            return None
        from importlib.util import find_spec

        self.finding = True
        try:
            spec = find_spec(name)
        finally:
            self.finding = False
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_patch(module: Any) -> None:
                run(module)
                if module.__name__ == name:  # some loaders serve many modules
                    PATCHES[name](module)

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec


def install() -> None:
    for name in [name for name in PATCHES if name in sys.modules]:
        PATCHES[name](sys.modules[name])
    sys.meta_path.insert(0, PatchOnImport())
