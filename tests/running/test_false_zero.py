"""Each side runs its own code against its own data."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.suites import CASES, SUITE, alive, app, cases, qa, suite

PYPROJECT = """
    [build-system]
    requires = ["{0}"]
    build-backend = "{1}"
    [project]
    name = "shop"
    version = "1"
"""
HATCH = PYPROJECT.format("hatchling", "hatchling.build")
SETUPTOOLS = PYPROJECT.format("setuptools>=64", "setuptools.build_meta")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "pyproject", "flags"),
    [
        ("src/shop", HATCH, ["-e"]),
        ("shop", SETUPTOOLS + '[tool.setuptools]\npackages = ["shop"]', ["-e"]),
        ("src/shop", HATCH, []),
    ],
    ids=["editable by path", "editable by finder", "copied"],
)
def test_an_installed_project_shows_its_true_delta(project, folder, pyproject, flags):
    targets = {"function": "{python: shop:answer}", "command": "{command: PYTHONPATH=tools python tools/ask.py}"}
    files = {"pyproject.toml": pyproject, f"{folder}/__init__.py": app(), ".gitignore": ".venv\n*.egg-info\nbuild"}
    files["tools/ask.py"] = "import shop; print(shop.answer(input()))"
    for name, target in targets.items():
        files |= {f"evals/{name}/suite.yaml": suite(target=target), f"evals/{name}/cases.jsonl": cases()}
    project.commit(files)
    project.branch({f"{folder}/__init__.py": app(1)})
    venv = project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", *flags, project.root], check=True)
    outcome = project.evalbot("compare", PATH=f"{venv}/bin:{os.environ['PATH']}")
    assert [found["cells"][0]["delta"] for found in outcome.result["suites"]] == [-0.25, -0.25], outcome.text


def test_pythonpath_into_the_working_tree_follows_the_side(project):
    project.commit(qa("from shop import answer") | {"lib/shop.py": app()})
    project.branch({"lib/shop.py": app(1)})
    assert project.evalbot("compare", PYTHONPATH=str(project.root / "lib")).cell("equals")["delta"] == -0.25


def test_a_module_that_only_the_working_tree_has_stops_the_base(project):
    project.commit(qa("from shop import answer") | {".gitignore": "built"})
    project.write({"built/shop.py": app()})
    outcome = project.evalbot("compare", PYTHONPATH=str(project.root / "built"))
    assert outcome.code == 3
    assert "No comparison was made" in outcome.comment


@pytest.mark.parametrize("detach", ["env", "setsid"])
def test_sides_that_share_a_fixed_port_take_turns(project, tmp_path, detach):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    code = """
        import os, urllib.request
        def answer(text):
            return urllib.request.urlopen(os.environ["STORE"] + text).read().decode()
    """
    more = f"""
        start: |
          {detach} python -m http.server {port} --bind 127.0.0.1 --directory data &
          echo $! >> {tmp_path}/pids
          echo 'export STORE="http://127.0.0.1:{port}/"' >> "$EVALBOT_ENV"
          until python -c 'import socket; socket.create_connection(("127.0.0.1", {port}))'; do sleep 0.1; done
          echo start $EVALBOT_SIDE >> {tmp_path}/log
        stop: echo stop $EVALBOT_SIDE $STORE >> {tmp_path}/log
    """
    project.commit(qa(code, more) | {f"data/q{n}": f"q{n}" for n in range(4)})
    project.branch({"data/q2": "wrong"})
    assert project.evalbot("compare").findings[0]["cases"] == ["c2"]
    log = (tmp_path / "log").read_text().replace(f" http://127.0.0.1:{port}/", " store").splitlines()
    assert log[:4] == ["start base", "stop base store", "start head", "stop head store"]
    assert not any(map(alive, (tmp_path / "pids").read_text().split()))


def test_sides_run_at_the_same_time_by_default(project, tmp_path):
    line = (
        f"touch {tmp_path}/$EVALBOT_SIDE; until [ -e {tmp_path}/head -a -e {tmp_path}/base ]; do sleep 0.05; done; cat"
    )
    project.commit(qa(target=f"{{command: '{line}'}}"))
    assert project.evalbot("compare").code == 0


def test_stop_runs_after_a_failed_start(project, tmp_path):
    outcome = project.write(qa(more=f"start: echo no database; false\nstop: touch {tmp_path}/stopped")).evalbot("run")
    assert (outcome.code, outcome.findings[0]["detail"]) == (3, "no database")
    assert (tmp_path / "stopped").exists()


def test_a_base_that_will_not_stop_keeps_the_head_from_using_its_services(project):
    project.commit(qa(more="start: 'true'\nstop: 'false'"))
    outcome = project.evalbot("compare")
    assert outcome.code == 3
    assert "`stop` exited with code 1" in outcome.findings[0]["message"]


@pytest.mark.slow
def test_a_target_that_needs_pydantic_1_runs(project):
    code = "import pydantic\ndef answer(text): return pydantic.VERSION[0]"
    files = {"app.py": code, SUITE: suite("setup: pip install -q 'pydantic<2'"), CASES: [{"input": "", "expected": 1}]}
    assert project.write(files).evalbot("run").cell("equals")["head"] == 1
