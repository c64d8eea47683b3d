"""Runs evalbot's command in forks of a process that has already imported it, which saves most of a short run.

A test of how evalbot starts, or of what it imports, must start the command itself.
"""

import atexit
import json
import os
import subprocess
import sys
from pathlib import Path

_idle = []
"""The servers. There is one for each command that has run at the same time."""


def can_fork(env):
    """Python reads the locale as it starts, so a fork cannot have another."""
    return all(env.get(name) == os.environ.get(name) for name in ("LANG", "LC_ALL", "LC_CTYPE"))


def run_forked(args, cwd, env, stdout, stderr):
    """Returns the exit code. The output is added to the two files, which may be one."""
    try:
        server = _idle.pop()
    except IndexError:
        server = _new_server()
    order = {"args": args, "cwd": cwd, "env": env, "stdout": stdout, "stderr": stderr}
    print(json.dumps(order, default=str), file=server.stdin, flush=True)
    code = int(server.stdout.readline())
    _idle.append(server)
    return code


def _new_server():
    script = Path(__file__).with_name("fork_server.py")
    plain = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith(("LANG", "LC_"))}
    server = subprocess.Popen(
        [sys.executable, "-I", script], cwd="/", env=plain, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(server.communicate)
    return server
