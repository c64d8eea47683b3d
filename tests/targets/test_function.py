import pytest

from evalbot.process.child import Reply
from evalbot.process.jobs import Job
from tests.support.suites import CASES, alive, cases, qa


def errors(outcome):
    return {row["case"]: row["error"] for row in outcome.suite["head"]["rows"] if row["error"]}


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_gets_input_variant_and_fields_whatever_it_prints(project, kind):
    code = f"""
        import os, sys
        print("at import")
        {kind} answer(text, mode, id):
            print('{{"id": 0, "output": "forged", "seconds": 0}}')
            os.write(1, b"raw\\xff")
            os.system("echo child")
            assert sys.stdin.read() == ""
            return [text, mode, id, os.environ["EVALBOT_SIDE"]]
    """
    files = qa(code, "variants: {mode: [a, 2]}\nrepeats: 2", target="{python: app.py:answer, with: [id]}", count=2)
    rows = project.write(files).evalbot("run").suite["head"]["rows"]
    assert [(row["repeat"], row["output"]) for row in rows] == [
        (repeat, [f"q{n}", mode, f"c{n}", "head"]) for mode in ("a", 2) for n in (0, 1) for repeat in (0, 1)
    ]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_crash_or_a_hang_costs_its_own_case_and_leaves_no_process(project, tmp_path, kind):
    code = f"""
        import os, subprocess, sys, time
        {kind} answer(text):
            if text == "q20":
                children = [subprocess.Popen(["sleep", "300"], start_new_session=new) for new in (False, True)]
                print(os.getpid(), *(c.pid for c in children), file=open("{tmp_path}/pids", "a"), flush=True)
                time.sleep(300)
            if text == "q30":
                print("last words", file=sys.stderr)
                os.kill(os.getpid(), 11)
            if text == "q40":
                raise ValueError("bad luck")
            if text == "q50":
                sys.exit(0)
            return object() if text == "q60" else float("nan") if text == "q70" else text
    """
    outcome = project.write(qa(code, "timeout: 2", count=100)).evalbot("run")
    found = errors(outcome)
    assert outcome.code == 3
    assert list(found) == ["c20", "c30", "c40", "c50", "c60", "c70"]
    assert "`timeout` of 2 s" in found["c20"]
    assert "signal 11" in found["c30"] and "last words" in found["c30"]
    assert found["c40"].startswith("ValueError: bad luck\n") and '"app.py", line' in found["c40"]
    assert not any(map(alive, (tmp_path / "pids").read_text().split()))


@pytest.mark.parametrize(("kind", "nap"), [("def", "time.sleep"), ("async def", "await asyncio.sleep")])
def test_cases_run_together_up_to_the_concurrency(project, tmp_path, kind, nap):
    code = f"""
        import asyncio, os, time
        {kind} answer(text):
            os.mkdir("{tmp_path}/busy/" + text)
            while len(os.listdir("{tmp_path}/busy")) < 3 and not os.path.exists("{tmp_path}/met"):
                {nap}(0.01)
            open("{tmp_path}/met", "w")
            {nap}(0.1)
            busy = len(os.listdir("{tmp_path}/busy"))
            os.rmdir("{tmp_path}/busy/" + text)
            return busy
    """
    (tmp_path / "busy").mkdir()
    outcome = project.write(qa(code, "concurrency: 3", count=9)).evalbot("run")
    assert max(row["output"] for row in outcome.suite["head"]["rows"]) == 3


def test_an_app_that_allows_one_copy_of_itself_runs_in_one_worker(project, tmp_path):
    code = f"""
        import fcntl, time
        lock = open("{tmp_path}/lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        def answer(text):
            time.sleep(0.2)
            return text
    """
    assert project.write(qa(code, count=8)).evalbot("run").cell("equals")["head"] == 1


@pytest.mark.parametrize("reference", ["pkg/main.py:answer", "pkg.main:answer", "loose/main.py:App.answer"])
def test_relative_and_neighbour_imports_work(project, reference):
    files = {
        "pkg/__init__.py": "",
        "pkg/words.py": "def same(text): return text",
        "pkg/main.py": "from .words import same as answer",
        "loose/near.py": "from pkg.words import same",
        "loose/main.py": "import near\nclass App:\n    answer = staticmethod(near.same)",
    }
    outcome = project.write(qa(target=f"{{python: {reference}}}") | files).evalbot("run")
    assert outcome.cell("equals")["head"] == 1


def test_common_objects_become_json(project):
    code = """
        import dataclasses, datetime, pydantic
        class Model(pydantic.BaseModel):
            on: datetime.date
        @dataclasses.dataclass
        class Hit:
            ids: set
        def answer(text):
            return Model(on="2020-01-02"), Hit({2, 1}), iter("ab"), "\\ud800"
    """
    outcome = project.write(qa(code, count=1)).evalbot("run")
    assert outcome.suite["head"]["rows"][0]["output"] == [{"on": "2020-01-02"}, {"ids": [1, 2]}, ["a", "b"], "?"]


def test_a_missing_module_points_to_setup_and_the_host_action(project):
    outcome = project.write(qa("import not_installed")).evalbot("run")
    assert outcome.code == 3
    assert all(word in outcome.findings[0]["message"] for word in ("not_installed", "`setup`", "host action"))


def test_recorded_outputs_are_each_sides_own(project):
    def recorded(*outputs):
        return {CASES: [case | {"output": output} for case, output in zip(cases(3), outputs, strict=False)]}

    project.commit({"evals/qa/suite.yaml": "scorers: equals"} | recorded("q0", "q1"))
    project.branch(recorded("q0", "wrong", "q2"))
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["delta"], outcome.findings[0]["cases"]) == (1, -0.5, ["c1"])


def test_workers_are_added_for_slow_calls_and_not_for_many_quick_ones():
    def worth(seconds_each):
        job = Job([{}] * 100_000, print)
        job.settle(job.take(1)[0], Reply(seconds=seconds_each))
        return job.worth(start_seconds=0.04)

    assert worth(2e-6) < 1 < 32 < worth(0.01)


@pytest.mark.parametrize(("name", "code"), [("Bot.answer", 3), ("instance.answer", 0), ("Bot.plain", 0)])
def test_a_method_needs_its_instance(project, name, code):
    app = """
        class Bot:
            def answer(self, text=""): return text
            @staticmethod
            def plain(text): return text
        instance = Bot()
    """
    outcome = project.write(qa(app, target=f"{{python: 'app.py:{name}'}}")).evalbot("run")
    assert (outcome.code, "Add `instance = Bot()`, and name `instance.answer`" in outcome.stdout) == (code, bool(code))
