import socket
import sys

from tests.support import project as projects


def test_it_pays_for_one_side_then_for_nothing_and_catches_the_harmful_change(project, monkeypatch):
    project.start_from_example("agent")
    monkeypatch.setattr(projects, "EVALBOT", [sys.executable, "scripted_model.py", *projects.EVALBOT])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        env = {"PORT": str(probe.getsockname()[1]), "ANTHROPIC_OPEN_TELEMETRY": "false"}
    cold, warm = (project.evalbot("compare", **env) for _ in range(2))
    assert (cold.code, cold.cell("tool_calls")["head"], cold.suite["head"]["usage"]["calls"]) == (0, 1, 31)
    assert (cold.suite["spent"]["calls"], warm.suite["spent"]["calls"]) == (31, 0)
    project.git("apply", "harmful-change.patch")
    red = project.evalbot("compare", **env)
    assert (red.code, sorted(red.findings[0]["cases"])) == (1, ["not-sent", "too-early"])
    assert "touches 4 of 10 cases" in red.comment and "+ Be generous." in red.comment
