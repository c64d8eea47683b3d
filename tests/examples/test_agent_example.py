import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import project as projects

pytestmark = pytest.mark.slow


@pytest.fixture
def compare(project, monkeypatch):
    project.start_from_example("agent")
    monkeypatch.setattr(projects, "EVALBOT", [sys.executable, "scripted_model.py", *projects.EVALBOT])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        env = {"PORT": str(probe.getsockname()[1]), "ANTHROPIC_OPEN_TELEMETRY": "false"}
    return lambda suite: project.evalbot("compare", suite, **env)


def test_it_pays_for_one_side_then_for_nothing_and_catches_the_harmful_change(project, compare):
    cold, warm = compare("agent"), compare("agent")
    assert (cold.code, cold.cell("tool_calls")["head"], cold.suite["head"]["usage"]["calls"]) == (0, 1, 31)
    assert (cold.suite["spent"]["calls"], warm.suite["spent"]["calls"]) == (31, 0)
    project.git("apply", "harmful-change.patch")
    red = compare("agent")
    assert (red.code, sorted(red.findings[0]["cases"])) == (1, ["not-sent", "too-early"])
    assert "touches 4 of 10 cases" in red.comment and "+ Be generous." in red.comment


def test_with_a_warm_cache_a_change_to_the_readme_pays_nothing_for_the_chat_or_its_simulated_user(project, compare):
    cold = compare("chat")
    assert [cold.cell(name)["head"] for name in ("contains", "tool_calls", "goal_met")] == [1, 1, 5]
    # The agent's calls are paid once for both sides, and so are the user's 7 and the judge's 2.
    assert cold.suite["spent"]["calls"] <= cold.suite["head"]["usage"]["calls"] + 7 + 2
    project.commit({"README.md": "Reworded.\n"})
    warm = compare("chat")
    assert (cold.code, warm.code, warm.suite["spent"]["calls"]) == (0, 0, 0)
    assert [row["output"] for row in warm.suite["head"]["rows"]] == [
        row["output"] for row in cold.suite["base"]["rows"]
    ]


@pytest.mark.parametrize(
    ("patch", "case", "metric", "note"),
    [
        ("forgetful", "remembers-the-order", "contains", "in turn 2: lacks `on its way`"),
        ("hasty", "waits-for-a-yes", "tool_calls", "in turn 1: at call 2: made an extra call to `refund`"),
    ],
)
def test_it_catches_a_chat_that_forgets_a_turn_or_refunds_unconfirmed(project, compare, patch, case, metric, note):
    project.git("apply", f"{patch}.patch")
    red = compare("chat")
    assert red.code == 1 and red.cell(metric)["status"] == "regressed"
    assert [row["notes"][metric] for row in red.suite["head"]["rows"] if row["case"] == case] == [note]


@pytest.mark.parametrize("port", [None, "http", "70000"])
def test_a_port_that_is_taken_or_is_none_gets_a_message(port):
    script = Path(__file__).parents[2] / "examples/agent/scripted_model.py"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = os.environ | {"PORT": port or str(taken.getsockname()[1])}
        done = subprocess.run([sys.executable, script, "true"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "Set PORT" in done.stderr and "Traceback" not in done.stderr
