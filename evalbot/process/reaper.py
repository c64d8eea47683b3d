"""Does the work of process 1, which evalbot is in a container: GitHub's runner gives Docker no `--init`."""

import os
import signal

_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_SI_KERNEL = 0x80
"""Marks a signal from the terminal, which the child gets as well."""


def fork_and_reap() -> None:
    """Return in a new child. This process stays to reap orphans and pass signals on, and exits as the child does.

    An orphan that nobody reaps still answers `kill -0`, so a `stop` that waits for its service would wait for ever.
    """
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if not child:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo in _PASSED_ON and received.si_code != _SI_KERNEL:
            os.kill(child, received.si_signo)
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG):
            if ended.si_pid == child:
                os._exit(ended.si_status if ended.si_code == os.CLD_EXITED else 128 + ended.si_status)
