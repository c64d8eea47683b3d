"""A pytest plugin that fails the run if any test was skipped: `-p tests.support.no_skips`."""

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped") and session.exitstatus == pytest.ExitCode.OK:
        reporter.write_line("\nEvery test must run here, and some were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
