"""Runs evalbot's command in the test's own process, on scripted sides, for tests with the marker `in_process`.

A side is scripted if its function only computes its answer. Such a function is called here, in place of a worker
process. Any other function still gets a real worker, and git, files and servers are real too.

All that this needs to know of evalbot's insides is in this file.
"""

import asyncio
import gc
import json
import logging
import os
import re
import signal
import sys
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import patch

from pydantic_core import to_json

from evalbot import redaction
from evalbot.cli import main
from evalbot.process.guest.worker import CallLoop, Unlabelled
from evalbot.process.worker import PythonWorker
from tests.support import project

_HARMLESS_IMPORT = re.compile(r"^import (json|math|re)$", re.MULTILINE)
_NEEDS_A_PROCESS = re.compile(r"\b(import|open|print|hash|while|async|exit)\b|__")
_load_real_worker = PythonWorker.load


def stay_in_process(monkeypatch):
    """For the rest of a test, run commands here and on scripted sides, and retry GitHub's faults without a wait."""
    monkeypatch.setattr(project, "run_main", _run_main)
    monkeypatch.setattr(PythonWorker, "load", _load_worker)
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda seconds: None))


def _run_main(args, cwd, env, stdout, stderr):
    """Returns the exit code. The output is added to the two files, which may be one."""
    with ExitStack() as stack:
        stack.enter_context(chdir(cwd))
        stack.enter_context(patch.dict(os.environ, {name: str(value) for name, value in env.items()}, clear=True))
        stack.enter_context(patch.object(sys, "argv", ["evalbot", *args]))
        stack.enter_context(_output_to(stdout, stderr))
        stack.enter_context(_process_settings_kept())
        stack.enter_context(_no_secrets_known())
        try:
            main()
        except SystemExit as ended:
            return ended.code


@contextmanager
def _output_to(stdout, stderr):
    """Without pytest's handlers, what a library logs goes to stderr, as it does in the real command."""
    with (
        Path(stdout).open("a", buffering=1) as out,
        Path(stderr).open("a", buffering=1, errors="backslashreplace") as err,
        redirect_stdout(out),
        redirect_stderr(err),
        patch.object(logging.root, "handlers", []),
    ):
        yield


@contextmanager
def _process_settings_kept():
    """`main` sets up signals and the garbage collector for a process of its own."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        with patch.object(gc, "set_threshold"), patch.object(gc, "freeze"):
            yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _no_secrets_known():
    """evalbot remembers what it must mask until its process ends."""
    redaction._probes.cache_clear()
    try:
        with patch.object(redaction, "_hidden", set()):
            yield
    finally:
        redaction._probes.cache_clear()


async def _load_worker(reference, where, timeout):
    file, _, name = reference.rpartition(":")
    path = where.root / file
    function = _scripted_function(path, name)
    if function is None:
        return await _load_real_worker(reference, where, timeout)
    if log := where.variables.get("EVALBOT_READS"):
        with Path(log).open("ab") as reads:
            reads.write(os.fsencode(path) + b"\0")
    return ScriptedWorker(function, where.root)


def _scripted_function(path, name):
    """The function, or None if it needs a process. A real worker also reports a file that cannot be loaded."""
    module = ModuleType(path.stem)
    try:
        source = path.read_text()
        if _NEEDS_A_PROCESS.search(_HARMLESS_IMPORT.sub("", source)):
            return None
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit):
        return None
    function = getattr(module, name, None)
    return function if callable(function) else None


class ScriptedWorker(PythonWorker):
    def __init__(self, function, root):
        super().__init__(NoChild(), together=False, warm=True)
        self._function = function
        self._root = root
        self._calls = []

    def send(self, calls):
        self._calls = json.loads(to_json(calls))
        assert not any("hook" in call for call in self._calls), "A conversation's hook needs a real worker."

    async def receive(self, since, timeout):
        batch = OneBatch(self._calls)
        with chdir(self._root):
            batch.serve_in_turn(self._function)
        return batch.sent


class OneBatch(CallLoop):
    """The real worker's loop, with lists in place of its pipes."""

    labelled = Unlabelled

    def __init__(self, calls):
        self.calls = calls
        self.sent = []

    def batches(self):
        return [self.calls]

    def write(self, line):
        self.sent.append(json.loads(line.encode("utf-8", "replace")))


class NoChild:
    def __init__(self):
        self.done = asyncio.Event()

    async def stop(self, grace=0.0):
        self.done.set()
