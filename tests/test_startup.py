"""What keeps a run's start short. The times themselves are in `benchmarks/speed`."""

import re
import subprocess
import sys

from evalbot.process.tasks import wait_for
from tests.support.project import clean_environment
from tests.support.suites import CASES, SUITE, suite

UNNEEDED = {
    *("anthropic", "github", "httpx2", "jsonschema", "openpyxl", "rich", "tenacity", "psutil", "aiohttp"),
    *("charset_normalizer", "genai_prices"),
    *(
        "evalbot.tasks",
        "evalbot.importers",
        "evalbot.pipeline.shards",
        "evalbot.scorers.rubric",
        "evalbot.targets.http",
    ),
}
FILES = {"app.py": "def answer(text): return text", SUITE: suite(), CASES: [{"input": "a", "expected": "a"}]}


def test_a_plain_run_imports_only_what_it_uses(project):
    command = [sys.executable, "-v", "-m", "evalbot", "run", "--out", "out"]
    root = project.write(FILES).root
    done = subprocess.run(command, cwd=root, env=clean_environment(), capture_output=True, text=True, check=True)
    imported = set(re.findall(r"^import '([\w.]+)' #", done.stderr, re.MULTILINE))
    assert {"evalbot.gate.verdict", "evalbot.scorers.text"} <= imported  # the scorer comes by `import_module`
    assert not imported & UNNEEDED


def test_a_result_is_not_spelled_out_when_its_loop_ends():
    spelled = []

    class Large:
        def __repr__(self):
            spelled.append(self)
            return ""

    async def work():
        return Large()

    assert isinstance(wait_for(work()), Large) and not spelled
