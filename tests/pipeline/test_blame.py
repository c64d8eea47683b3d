"""`compare --blame`, on real repositories."""

import asyncio
from collections import Counter
from random import Random

import pytest

from evalbot.change.hunks import apply, hunks_of, joined
from evalbot.errors import Unmeasured
from evalbot.pipeline.blame.probes import Failures, WorseCase
from evalbot.pipeline.blame.search import search
from evalbot.pipeline.blame.trials import Trials
from evalbot.records import Metric, Row
from evalbot.running import experiment
from tests.support.fake_model import fake_model
from tests.support.suites import CASES, SUITE, cases, suite

pytestmark = pytest.mark.in_process

APP = """
    from flags import *

    def answer(text):
        n = int(text[1:])
        return "wrong" if {} else text
"""


def flags(on):
    """Six hunks, on the odd lines."""
    return "".join(f"{name} = {on}\n\n" for name in "ABCDEF")


def blame(project, base, head, *args, **env):
    project.commit({SUITE: suite(), CASES: cases(8)} | base)
    project.branch(head)
    return project.evalbot("compare", "--blame", *args, **env)


def places(outcome):
    return sorted((c["file"], c["start"], c["end"]) for finding in outcome.findings for c in finding["causes"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("broken", "lines", "said"),
    [
        ("C and n < 2", [5], "The cause is `flags.py:5`. Reverting this restores 2 of 2 cases."),
        ("B and E and n < 2", [3, 9], "`flags.py:3` and `flags.py:9` together. Reverting these restores 2 of 2"),
        ("(A and n == 0) or (F and n in (1, 2))", [1, 11], "`flags.py:11`. Reverting this restores 2 of 3 cases."),
    ],
)
def test_it_names_the_hunks(project, broken, lines, said):
    outcome = blame(project, {"app.py": APP.format(broken), "flags.py": flags(False)}, {"flags.py": flags(True)})
    assert (outcome.code, places(outcome)) == (1, [("flags.py", line, line) for line in lines])
    assert said in outcome.comment and said in outcome.stdout and "= True" in outcome.comment
    assert project.git("status", "--porcelain") == ""


def test_new_deleted_and_uncommitted_files(project):
    app = "import os\nanswer = lambda text: 'wrong' if os.path.exists('data/bad') and text == 'q1' else text\n"
    project.commit({"app.py": app, "old.txt": "a\n", SUITE: suite(), CASES: cases()})
    project.branch({"old.txt": None, "logo.bin": b"\0\1"})
    outcome = project.write({"data/bad": "one\ntwo\n"}).evalbot("compare", "--blame")
    assert places(outcome) == [("data/bad", 1, 2)]


def test_what_the_run_itself_wrote_is_no_cause(project):
    app = """
        import pathlib
        memory = pathlib.Path("memory.txt")
        if not memory.exists():
            memory.write_text(pathlib.Path("prompt.txt").read_text())
        answer = lambda text: "wrong" if memory.read_text() == "bad" and text == "q1" else text
    """
    outcome = blame(project, {"app.py": app, "prompt.txt": "good"}, {"prompt.txt": "bad"})
    assert places(outcome) == [("prompt.txt", 1, 1)]


RULES = "Be kind.\nBe short.\nQuote numbers.\nCite sources.\nSign off with a name.\n"
HARMFUL = RULES.replace("Quote", "Never quote")
READER = """
    import glob, os

    def answer(text):
        [path] = glob.glob("*.txt")
        return "wrong" if text < "q2" and ("Never" in open(path).read() or os.access(path, os.X_OK)) else text
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "place"),
    [
        pytest.param({"p.txt": "Hello.\n" + HARMFUL.replace(".", "!")}, ("p.txt", 4, 4), id="among edited lines"),
        pytest.param({"p.txt": HARMFUL.replace("\n", "\r\n").encode()}, ("p.txt", 3, 3), id="with new line ends"),
        pytest.param({"p.txt": None, "q.txt": HARMFUL}, ("q.txt", 3, 3), id="in a renamed file"),
    ],
)
def test_it_names_the_one_line(project, head, place):
    assert places(blame(project, {"app.py": READER, "p.txt": RULES}, head)) == [place]


@pytest.mark.slow
def test_a_new_mode_is_not_pinned_on_an_edited_line(project):
    project.commit({"app.py": READER, "p.txt": RULES, SUITE: suite(), CASES: cases(8)})
    project.branch({"p.txt": RULES.replace("short", "brief")})
    (project.root / "p.txt").chmod(0o755)
    outcome = project.evalbot("compare", "--blame")
    assert places(outcome) == [("p.txt", 1, 1)] and "mode or line ends" in outcome.comment


@pytest.mark.slow
def test_a_file_may_take_a_folders_name(project):
    project.commit({"app.py": READER, "p.txt": RULES, "conf/a": "1", SUITE: suite(), CASES: cases(8)})
    project.branch({"p.txt": HARMFUL})
    project.git("rm", "-r", "conf")
    assert places(project.write({"conf": "2"}).evalbot("compare", "--blame")) == [("p.txt", 3, 3)]


@pytest.mark.slow
def test_a_project_may_move(project):
    files = {"app.py": READER, "p.txt": RULES, SUITE: suite(), CASES: cases(8)}
    project.commit({f"old/{name}": text for name, text in files.items()})
    project.branch({"README": "Words"})
    project.git("mv", "old", "new")
    project.write({"new/p.txt": HARMFUL}).root /= "new"
    outcome = project.evalbot("compare", "--blame")
    assert places(outcome) == [("new/p.txt", 3, 3)]


@pytest.mark.slow
def test_a_secret_is_hidden_before_its_line_is_cut(project):
    key = "sk-live-" + "0123456789" * 4
    head = {"p.txt": RULES + "Never " + "x" * 170 + f" {key}\n"}
    outcome = blame(project, {"app.py": READER, "p.txt": RULES}, head, MY_API_KEY=key)
    assert "x ***" in outcome.comment and "sk-live" not in outcome.comment + outcome.stdout


@pytest.mark.slow
def test_variants_may_have_their_own_causes(project):
    app = APP.format("n < 2 and (B if mode == 'a' else E)").replace("(text)", "(text, mode)")
    base = {"app.py": app, "flags.py": flags(False), SUITE: suite("variants: {mode: [a, b]}")}
    outcome = blame(project, base, {"flags.py": flags(True)})
    assert "`flags.py:3`. Reverting this restores 2 of 2 cases, in `a`." in outcome.comment
    assert "`flags.py:9`. Reverting this restores 2 of 2 cases, in `b`." in outcome.comment


@pytest.mark.slow
def test_a_key_of_the_suite_can_be_the_cause(project):
    def spec(model):
        return suite(target=f"\n  prompt: p.txt\n  model: {model}")

    base, head = {SUITE: spec("large"), "p.txt": "{{ input }}"}, {SUITE: spec("small"), "README": "Words"}
    with fake_model(lambda call: "wrong" if call.model == "small" and call.prompt < "q2" else call.prompt) as model:
        outcome = blame(project, base, head, **model.env)
    assert places(outcome) == [(SUITE, 3, 3)]
    assert outcome.suite["spent"]["calls"] == len(model.calls)


def test_every_revision_is_a_side_of_one_experiment(project, monkeypatch):
    made = Counter()

    def counting(make):
        return lambda *args, **named: made.update([make.__name__]) or make(*args, **named)

    for name in ("Gateway", "Answers", "App"):
        monkeypatch.setattr(experiment, name, counting(getattr(experiment, name)))
    outcome = blame(project, {"app.py": APP.format("C and n < 2"), "flags.py": flags(False)}, {"flags.py": flags(True)})
    assert places(outcome) == [("flags.py", 5, 5)]
    assert (made["Gateway"], made["Answers"]) == (1, 1) and made["App"] > 4


@pytest.mark.slow
def test_other_revisions_run_with_the_hash_seed_of_the_planned_run(project, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    log = f"case $EVALBOT_CHECKOUT in *revision) echo $PYTHONHASHSEED >> {tmp_path}/seeds;; esac"
    base = {"app.py": APP.format("C and n < 2"), "flags.py": flags(False), SUITE: suite(f"start: {log}")}
    assert places(blame(project, base, {"flags.py": flags(True)})) == [("flags.py", 5, 5)]
    assert set((tmp_path / "seeds").read_text().split()) == {"1"}


def test_another_tools_cases(project):
    tool = "from flags import *\nprint('id,ok', *(f'c{n},{int(not (D and n == 1))}' for n in range(4)), sep='\\n')\n"
    spec = "target: {results: $EVALBOT_RESULTS/r.csv, command: python tool.py > $EVALBOT_RESULTS/r.csv}"
    project.commit({"tool.py": tool, "flags.py": flags(False), SUITE: spec})
    project.branch({"flags.py": flags(True)})
    assert places(project.evalbot("compare", "--blame")) == [("flags.py", 7, 7)]


@pytest.mark.slow
def test_a_spent_budget_leaves_the_verdict_alone(project):
    app = APP.format("C and n < 2").replace("return ", "return {'usage': {'usd': 1}, 'answer': ").rstrip() + "}\n"
    spec = suite("budget: {usd: 34}", scorers="[{type: equals, field: answer}]")
    outcome = blame(project, {"app.py": app, "flags.py": flags(False), SUITE: spec}, {"flags.py": flags(True)})
    assert (outcome.code, places(outcome), outcome.suite["spent"]["usd"] <= 34) == (1, [], True)
    assert "No line could be named as the cause." in outcome.comment and "budget" in outcome.comment


@pytest.mark.slow
def test_a_cause_outside_the_diff_is_not_pinned_on_a_line(project):
    app = "import os\nanswer = lambda text: 'wrong' if os.environ['EVALBOT_SIDE'] == 'head' and text < 'q2' else text\n"
    outcome = blame(project, {"app.py": app}, {"README": "Words"})
    assert (outcome.code, places(outcome)) == (1, [])
    assert "does not show when the worse cases run alone" in outcome.comment


@pytest.mark.parametrize(("proven", "calls"), [(True, 2 + 2), (False, 4 + 12)])
def test_the_only_hunk_is_tried_but_its_harm_is_not_proven_twice(proven, calls):
    one = WorseCase("a", None, Metric("m"), 0.5, Failures(0, 8), Failures(8, 8))

    async def run(hunks, wanted):
        return [Row("a", scores={"m": float(not hunks)})] * wanted[one]

    async def causes():
        return [found async for found in search(trials, 1, [(one,)])]

    trials = Trials(run, 300, whole_is_proven=proven)
    assert (asyncio.run(causes()), trials.calls) == ([({0}, [one])], calls)


def test_a_green_change_costs_no_search(project):
    outcome = blame(project, {"app.py": APP.format("False"), "flags.py": flags(False)}, {"flags.py": flags(True)})
    assert outcome.code == 0 and "blame" not in outcome.stderr


def test_any_hunks_apply_and_all_give_the_head(tmp_path):
    rng, base, new = Random(0), tmp_path / "base", tmp_path / "new"
    base.mkdir()
    for _ in range(100):
        before, after = (b"".join(rng.choices([b"a\n", b"b\r\n", b"c\rd\n", b"\n", b"e"], k=12)) for _ in "12")
        (base / "f").write_bytes(before)
        new.write_bytes(after)
        hunks = hunks_of(new, base / "f", base)
        lines = [line for hunk in hunks for line in hunk.split(base)]
        assert joined(lines) == hunks
        some = rng.choice([hunks, lines])
        apply(rng.sample(some, len(some)), base)
        assert (base / "f").read_bytes() == after


def test_the_diff_of_a_long_line_shows_what_changed(tmp_path):
    (tmp_path / "old").write_text("Be kind. " * 50 + "Be brief.\n")
    (tmp_path / "new").write_text("Be kind. " * 50 + "Ask first.\n")
    [hunk] = hunks_of(tmp_path / "new", tmp_path / "old", tmp_path)
    lead = "…nd. " + "Be kind. " * 4
    assert hunk.diff(tmp_path) == f"-{lead}Be brief.\n+{lead}Ask first."


def found_by(chance, count=16, crashes=lambda hunks: False, seed=0):
    """The causes of one case's drop, where `chance` gives that of its failing."""
    rng = Random(seed)

    async def ask(hunks, wanted):
        rows = [Row(w.case, scores={"m": float(rng.random() >= chance(hunks))}) for w in Counter(wanted).elements()]
        return None if crashes(hunks) else rows

    async def run():
        probe = (WorseCase("case", None, Metric("m"), 0.5, Failures(0, 8), Failures(8, 8)),)
        return [set(found.hunks) async for found in search(Trials(ask, 400), count, [probe])]

    try:
        return asyncio.run(run())
    except Unmeasured:
        return []


@pytest.mark.parametrize(
    ("broken", "crashes", "cause"),
    [
        pytest.param(lambda h: 3 in h or 12 in h, lambda h: False, {3, 12}, id="either breaks the same case"),
        pytest.param(lambda h: 3 in h, lambda h: 3 in h and 12 not in h, {3, 12}, id="it needs a definition"),
        pytest.param(lambda h: 3 in h, lambda h: {3, 9} & h and 12 not in h, {3}, id="that another needs too"),
        pytest.param(lambda h: 7 in h, lambda h: 0 < len({0, 5, 10, 15} & h) < 4, {7}, id="beside a renaming"),
        pytest.param(lambda h: 9 in h or (2 in h and 14 not in h), lambda h: False, {9}, id="a crash is hidden"),
    ],
)
def test_hunks_that_do_not_run_apart(broken, crashes, cause):
    assert found_by(broken, crashes=crashes) == [cause]


def test_noise_rarely_misleads_and_a_flaky_case_has_no_cause():
    found = [found_by(lambda hunks: 0.9 if 6 in hunks else 0.05, seed=seed) for seed in range(200)]
    assert found.count([{6}]) >= 190 and sum(each not in ([], [{6}]) for each in found) <= 2
    assert sum(bool(found_by(lambda hunks: 0.5, seed=seed)) for seed in range(200)) <= 1
