"""Kills, a full disk and unruly targets: no pass that was not measured, no damaged file, and the next run works."""

import json
import random
import resource
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import app, eventually, qa


@pytest.fixture
def judge():
    with fake_model(lambda call: ruling(call, 1 if material(call)["output"] == "wrong" else 5)) as model:
        yield model


@pytest.fixture
def start(project, tmp_path, judge):
    """Starts `compare` on a change that must fail."""
    judging = f"judge: {{provider: openai, model: m, base_url: '{judge.url}/v1'}}\nconfirm: false"
    project.commit(qa(more=judging, count=40, scorers="[equals, relevance]"))
    project.branch({"app.py": app(3)})
    (tmp_path / "scratch").mkdir()

    def start(*flags, **options):
        command = [*EVALBOT, "compare", "--out", tmp_path / "out", *flags]
        env = clean_environment(TMPDIR=str(tmp_path / "scratch"))
        return subprocess.Popen(command, cwd=project.root, env=env, stderr=-1, stdout=-1, text=True, **options)

    return start


def assert_whole(project, tmp_path):
    for path in (tmp_path / "out/result.json", project.root / ".evalbot/result.json"):
        assert not path.exists() or json.loads(path.read_text())["verdict"] != "pass"
    if (junit := tmp_path / "out/junit.xml").exists():
        assert ElementTree.parse(junit).getroot().tag.startswith("testsuite")
    if (page := tmp_path / "out/report.html").exists():
        assert page.read_text().rstrip().endswith("</html>")
    assert project.git("status", "--porcelain") == ""
    assert eventually(lambda: not list((tmp_path / "scratch").iterdir()) and not running_in(tmp_path))


def running_in(folder):
    def inside(link):
        try:
            return link.readlink().is_relative_to(folder)
        except OSError:
            return False

    return [link for link in Path("/proc").glob("[0-9]*/cwd") if inside(link)]


def assert_next_run_works(start):
    run = start()
    said = "".join(run.communicate())
    assert (run.returncode, "damaged" in said, "c3" in said) == (1, False, True), said


@pytest.mark.slow
def test_a_kill_at_twenty_moments(project, tmp_path, start, judge):
    began = time.monotonic()
    start("--no-cache").communicate()
    length, rng = time.monotonic() - began, random.Random(0)
    for _ in range(20):
        run = start("--no-cache")
        time.sleep(rng.uniform(0, length))
        run.kill()
        run.communicate()
        assert_whole(project, tmp_path)
    judge.calls.clear()
    assert_next_run_works(start)
    assert judge.calls == []
    assert project.evalbot("history").code == 0


def test_a_killed_run_keeps_its_paid_calls_and_leaves_no_earlier_verdict(project, tmp_path, start, judge):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/result.json").write_text('{"verdict": "pass"}')
    answer = judge.answer
    judge.answer = lambda call: run.kill() or answer(call) if len(judge.calls) > 10 else answer(call)
    run = start("--set", "concurrency=1")
    run.communicate()
    assert_whole(project, tmp_path)
    judge.answer, paid = answer, len(judge.calls)
    assert_next_run_works(start)
    assert (paid, len(judge.calls)) == (11, 42)


@pytest.mark.slow
@pytest.mark.parametrize("room", [0, 300, 5_000, 20_000])
def test_a_disk_that_takes_only_so_many_bytes_a_file(project, tmp_path, start, room):
    run = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    said = "".join(run.communicate())
    assert (run.returncode, "Traceback" in said) == (3, False), said
    assert_whole(project, tmp_path)
    assert_next_run_works(start)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "sleep 600",
        "yes",
        "yes >&2",
        "setsid sleep 600 & sleep 600 & sleep 600",
        "for n in $(seq 50); do (setsid sleep 600 &); done; exit 1",
    ],
)
def test_a_target_that_hangs_floods_or_forks(project, tmp_path, line):
    (tmp_path / "scratch").mkdir()
    project.commit(qa(target=f"{{command: '{line}'}}", more="timeout: 1", count=2))
    outcome = project.evalbot("run", TMPDIR=str(tmp_path / "scratch"))
    assert (outcome.code, outcome.result["verdict"]) == (3, "error")
    assert_whole(project, tmp_path)
