"""Runs a row's entries in turn, and checks that each run did the work."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.speed import install
from benchmarks.speed.measure import Cost, Failed, measure
from benchmarks.speed.rows import Entry
from benchmarks.speed.server import ModelServer
from benchmarks.speed.tools import AT_ONCE

PROMPTFOO_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG", "ERROR_LOG")


def medians(entries: list[Entry], repeats: int, server: ModelServer, home: Path) -> dict[Entry, Cost]:
    for entry in entries:
        _once(replace(entry, work=replace(entry.work, cases=min(entry.work.cases, 2), cached=False)), server, home)
    costs: dict[Entry, list[Cost]] = {entry: [] for entry in entries}
    for repeat in range(1, repeats + 1):
        for entry in entries:
            print(f"  {repeat}/{repeats} {entry.name}", file=sys.stderr)
            costs[entry].append(_once(entry, server, home))
    return {entry: Cost(*map(median, zip(*runs, strict=True))) for entry, runs in costs.items()}


def _once(entry: Entry, server: ModelServer, home: Path) -> Cost:
    work = entry.work
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch, "project")
        folder.mkdir()
        job, env = entry.prepare(folder, work), _environment(entry.tool, server, home, Path(scratch, "cache"))

        def checked(calls: int) -> Cost:
            shutil.rmtree(folder / "out", ignore_errors=True)
            (folder / "out").mkdir()
            server.reset()
            cost = measure(job.command, folder, env)
            passes = list(job.passes())
            if passes != [work.scorers] * work.cases:
                raise Failed(f"{passes.count(work.scorers)} of its {len(passes)} results passed, not {work.cases}.")
            if server.calls != calls:
                raise Failed(f"it made {server.calls} model calls, not {calls}.")
            if server.most_at_once > AT_ONCE:
                raise Failed(f"it made {server.most_at_once} model calls at once, more than {AT_ONCE}.")
            return cost

        try:
            cost = checked(work.cases if work.judged else 0)
            return checked(0) if work.cached else cost
        except (Failed, OSError, KeyError, subprocess.CalledProcessError) as error:
            raise Failed(f"{entry.name} did not do the work: {error}") from error


def _environment(tool: str, server: ModelServer, home: Path, cache: Path) -> dict[str, str]:
    """None of the caller's keys, proxies or settings reach a tool. Its own environment is the active one."""
    return {
        "PATH": os.pathsep.join([str(install.program(tool).parent), install.PATH]),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": "not-a-real-key",
        "EVALBOT_CACHE_DIR": str(cache),
        "INSPECT_CACHE_DIR": str(cache),
        "PROMPTFOO_CACHE_PATH": str(cache),
        "DO_NOT_TRACK": "1",
    } | {f"PROMPTFOO_DISABLE_{what}": "1" for what in PROMPTFOO_OFF}
