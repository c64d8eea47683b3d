"""The wall time, CPU time and peak memory of a command and its descendants."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SAMPLE_SECONDS = 0.02


class Failed(Exception):
    """A tool could not be installed, or did not do the work."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> Cost:
    log = folder.with_suffix(".log")
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    peak = 0
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(lambda: (os.wait4(process.pid, 0), time.perf_counter() - start))
        while wait([ended], SAMPLE_SECONDS).not_done:
            peak = max(peak, _kibibytes(process.pid))
    # Its ru_maxrss is of no use: that is one process's, and starts at the size of this one.
    (_, status, usage), wall = ended.result()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise Failed(f"it exited with {process.returncode}:\n{log.read_text(errors='replace')[-3000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak * 1024 / 1e6)


def _kibibytes(pid: int) -> int:
    """What the processes hold now, or one's own peak if that is more: it may have fallen between two samples."""
    total = highest = 0
    for member in _family(pid):
        with suppress(OSError):
            if sizes := re.search(r"VmHWM:\s*(\d+).*\nVmRSS:\s*(\d+)", Path(f"/proc/{member}/status").read_text()):
                highest, total = max(highest, int(sizes[1])), total + int(sizes[2])
    return max(total, highest)


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                for child in (thread / "children").read_text().split():
                    yield from _family(int(child))
