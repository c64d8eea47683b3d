"""What keeps `act` on this machine."""

import ctypes
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.project import clean_environment
from tests.support.tools import program, run

CLONE_NEWNET = 0x40000000


@contextmanager
def loopback_only():
    """Cut this thread, and all that it starts, off from the network: act looks for an outside address."""
    ip, libc = program("ip"), ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("needs root, to run act in a network namespace")
        try:
            run(ip, "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


def run_act(event, *options, home, cwd, **env):
    command = [program("act"), event, "--json", "--platform=ubuntu-latest=-self-hosted"]
    command += ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket=-"]
    homes = {name: str(home) for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")}
    env = clean_environment(ACT_DISABLE_VERSION_CHECK="1", **homes, **env)
    return run(*command, *options, cwd=cwd, env=env, check=False)
