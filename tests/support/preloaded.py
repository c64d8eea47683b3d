"""Runs evalbot's command in forks of a process that has already imported it, which saves most of a short run."""

import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.project import clean_environment

LONGEST_SECONDS = 300
NOT_PRELOADED = (
    "evalbot.__main__",
    "evalbot.github",
    "evalbot.tasks",
    "evalbot.process.guest",
    "evalbot.llm.providers",
)


@contextmanager
def preloaded_evalbot():
    """Gives `run(args, cwd, env, log)`, which returns the exit code. It runs one command at a time."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],
        env=clean_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:

        def run(args, cwd, env, log):
            order = {"args": args, "cwd": cwd, "env": clean_environment(**env), "log": log}
            print(json.dumps(order, default=str), file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        yield run


def _preload():
    import evalbot

    for module in pkgutil.walk_packages(evalbot.__path__, "evalbot."):
        if not module.name.startswith(NOT_PRELOADED):
            importlib.import_module(module.name)
    importlib.import_module("genai_prices.data")
    gc.freeze()  # a collection in a fork would copy every page that it visits


def _become_evalbot(args, cwd, env, log):
    from evalbot.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with Path(os.devnull).open() as nothing, Path(log).open("w") as output:
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = ["evalbot", *args]
    signal.alarm(LONGEST_SECONDS)
    main()


def _serve():
    _preload()
    while line := sys.stdin.readline():
        child = os.fork()
        if child == 0:
            _become_evalbot(**json.loads(line))
        _, status = os.waitpid(child, 0)
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    _serve()
