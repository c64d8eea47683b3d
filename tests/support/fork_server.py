"""Imports evalbot once. For each line of JSON that it reads, it runs the command in a fork and prints the exit code."""

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys
import time

LONGEST_SECONDS = 300
NOT_PRELOADED = ("evalbot.__main__", "evalbot.process.guest")


def preload():
    import evalbot

    for module in pkgutil.walk_packages(evalbot.__path__, "evalbot."):
        if not module.name.startswith(NOT_PRELOADED):
            importlib.import_module(module.name)
    importlib.import_module("genai_prices.data")
    do_first_uses()
    gc.freeze()  # a collection in a fork would copy every page that it visits


def do_first_uses():
    """evalbot compiles a template, and builds a model's validator, when it first needs it."""
    from evalbot.options import Options
    from evalbot.report.markdown import _environment

    templates = _environment()
    for name in templates.list_templates(filter_func=lambda name: name.endswith(".md.j2") and "/" not in name):
        templates.get_template(name)
    models = [Options]
    while models:
        model = models.pop()
        model.model_rebuild()
        models += model.__subclasses__()


def become_evalbot(args, cwd, env, stdout, stderr):
    from evalbot.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, path in enumerate([os.devnull, stdout, stderr]):
        opened = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    sys.argv = ["evalbot", *args]
    signal.alarm(LONGEST_SECONDS)
    main()


if __name__ == "__main__":
    preload()
    while line := sys.stdin.readline():
        child = os.fork()
        if child == 0:
            become_evalbot(**json.loads(line))
        _, status = os.waitpid(child, 0)
        print(os.waitstatus_to_exitcode(status), flush=True)
