"""Waits until evalbot ends, however it ends, then removes its scratch folder and what it left running.

A process is known by the EVALBOT_RUN that it inherited, so one that made itself a daemon is found too. That
takes /proc; elsewhere, only the process groups that evalbot ends itself are covered.
"""

import os
import signal
import sys
import time


def sweep(variable: str, value: str) -> None:
    """End every process that has this in its environment."""
    for _ in range(100):  # one may fork while another is being killed
        if not kill_marked(os.fsencode(f"{variable}={value}")):
            return
        time.sleep(0.01)


def kill_marked(mark: bytes) -> bool:
    found = False
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                if mark in file.read().split(b"\0"):
                    os.kill(int(pid), signal.SIGKILL)
                    found = True
        except OSError:
            continue
    return found


def main(scratch: str) -> None:
    import shutil

    sys.stdin.buffer.read()
    sweep("EVALBOT_RUN", scratch)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # evalbot is waiting
