"""Which processes a shell line has left, and which of them listen on a port."""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from evalbot.process.marks import Mark

_PROC = Path("/proc")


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
    import psutil

    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session:
                ports = [
                    each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
                ]
                if port in ports and _input_of(process.pid) != os.devnull:
                    return True
    return False


def _input_of(pid: int) -> str:
    """psutil tells only of regular files."""
    if _PROC.is_dir():
        return str((_PROC / f"{pid}/fd/0").readlink())
    said = subprocess.run(["lsof", "-a", "-p", str(pid), "-d0", "-Fn"], capture_output=True, text=True).stdout
    return said.rpartition("\nn")[2].strip()
