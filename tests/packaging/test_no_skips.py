import sys

import pytest

from tests.support.project import clean_environment
from tests.support.tools import ROOT, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("body", "code"), [("assert True", 0), ("pytest.skip('no tool')", 1)])
def test_a_skip_fails_the_run_as_ci_starts_it(body, code, tmp_path):
    (tmp_path / "test_it.py").write_text(f"import pytest\n\ndef test_it():\n    {body}\n")
    command = [sys.executable, "-m", "pytest", "--numprocesses=1", "-p", "tests.support.no_skips"]
    done = run(*command, cwd=tmp_path, env=clean_environment(PYTHONPATH=str(ROOT)), check=False)
    assert done.returncode == code, done.stdout
