"""Which processes a shell line has left, and which of them listen on a port. From /proc, or else from lsof."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalbot.process.marks import Mark

_PROC = Path("/proc")
_LISTEN = "0A"


def taken(port: int) -> bool:
    """Whether something on this machine accepts connections on a port."""
    for host in ("127.0.0.1", "::1"):
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    return False


def alive(session: int, mark: Mark) -> bool:
    """Whether any process that a session started is left."""
    if not _PROC.is_dir():
        with suppress(OSError):
            os.killpg(session, 0)
            return True
    return mark.alive()


def serves_in_foreground(session: int, port: int) -> bool:
    """Whether a process of the session listens on the port, and was not started with `&`.

    A shell gives such a one /dev/null for its input, so the session's own input must be something else.
    """
    if not _PROC.is_dir():
        pids = _lsof("-g", str(session), f"-iTCP:{port}", "-sTCP:LISTEN", "-t")
        return any(f"n{os.devnull}" not in _lsof("-p", pid, "-d0", "-Fn") for pid in pids)
    if sockets := set(_sockets(port)):
        for folder in _processes(session):
            with suppress(OSError):
                foreground = str((folder / "fd/0").readlink()) != os.devnull
                if foreground and any(str(fd.readlink()) in sockets for fd in (folder / "fd").iterdir()):
                    return True
    return False


def _processes(session: int) -> Iterator[Path]:
    for folder in _PROC.glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, _, _, own, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z" and int(own) == session:
                yield folder


def _sockets(port: int) -> Iterator[str]:
    for table in ("net/tcp", "net/tcp6"):
        with suppress(OSError):
            for row in map(str.split, (_PROC / table).read_text().splitlines()[1:]):
                if row[3] == _LISTEN and row[1].endswith(f":{port:04X}"):
                    yield f"socket:[{row[9]}]"


def _lsof(*args: str) -> list[str]:
    try:
        return subprocess.run(["lsof", "-anP", *args], capture_output=True, text=True).stdout.split()
    except OSError:
        return []
