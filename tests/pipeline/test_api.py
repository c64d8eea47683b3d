import asyncio

import pytest

import evalbot
from tests.support.suites import app, qa


def test_every_public_name_exists():
    assert [getattr(evalbot, name).__name__ for name in evalbot.__all__] == evalbot.__all__


@pytest.mark.slow
def test_load_run_and_compare(project, monkeypatch):
    project.commit(qa())
    project.branch({"app.py": app(0)})
    monkeypatch.chdir(project.root)
    assert evalbot.run("qa").verdict == "pass"
    assert evalbot.compare("qa").suites[0].findings[0].cases == ["c0"]
    assert evalbot.compare(evalbot.load_suite("qa", overrides={"gate": [{"tolerance": 0.5}]})).verdict == "pass"
    with pytest.raises(evalbot.EvalbotError, match="Did you mean `qa`"):
        evalbot.load_suite("qaa")


def test_it_works_inside_an_event_loop_as_in_a_notebook(project):
    async def cell():
        return evalbot.run(project.write(qa()).root / "evals/qa")

    assert asyncio.run(cell()).suites[0].cells[0].head == 1
