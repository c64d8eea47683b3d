import pytest

from evalbot.change.commits import head_of
from evalbot.change.paths import skip_reason
from evalbot.pipeline.request import Request
from evalbot.process.layout.repository import Head
from tests.support.clones import delta, under
from tests.support.suites import CASES, app, cases, qa

PATHS = "paths: [app.py, lib, '!**/*.md']"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "skipped"),
    [
        ({"README": "x"}, True),
        ({"lib/notes.md": "x"}, True),
        ({"app.py": app(9)}, False),
        ({"lib/deep/new.py": "x"}, False),
        ({"lib/old.py": None}, False),
        ({CASES: cases(5)}, False),
    ],
)
@pytest.mark.parametrize("committed", [True, False])
def test_a_suite_runs_only_if_the_change_touches_it_or_its_paths(project, change, skipped, committed):
    project.commit(qa(more=PATHS) | {"lib/old.py": "", "lib/kept.py": ""})
    (project.branch if committed else project.write)(change)
    outcome = project.evalbot("compare")
    assert (outcome.code, bool(outcome.suite["cells"])) == (0, not skipped)
    assert ("was skipped" in outcome.comment and "`lib`, less `**/*.md`" in outcome.comment) == skipped


@pytest.mark.slow
@pytest.mark.parametrize("target", ["app.py:answer", "app:answer"])
def test_the_targets_own_file_always_counts(project, target):
    project.commit(qa(more="paths: [lib]", target=f"{{python: '{target}'}}") | {"lib/kept.py": ""})
    project.branch({"app.py": app(0)})
    assert project.evalbot("compare").code == 1


def test_a_pattern_that_matches_nothing_does_not_switch_the_suite_off(project):
    project.commit(qa(more="paths: [ap.py]"))
    project.branch({"app.py": app(0)})
    assert project.evalbot("compare").code == 1


SIBLING = "import runpy\nanswer = runpy.run_path('../../libs/core.py')['answer']"


@pytest.mark.slow
@pytest.mark.parametrize("paths", ["[app.py, ../../libs/**]", "[../../libs]", "['!**/*.md']", "[app.py, linked]"])
@pytest.mark.parametrize("committed", [True, False])
def test_a_change_beside_the_project_counts_if_its_paths_reach_it(project, paths, committed):
    project.write(under("services/bot", qa(SIBLING, f"paths: {paths}")) | {"libs/core.py": app()})
    (project.root / "services/bot/linked").symlink_to("../../libs")
    project.commit()
    (project.branch if committed else project.write)({"libs/core.py": app(0)})
    outcome = project.at("services/bot").evalbot("compare")
    assert (delta(outcome), outcome.suite["head"]["dirty"]) == (-0.25, not committed)


@pytest.mark.parametrize(("change", "skipped"), [({"gold/cases.jsonl": cases(5)}, False), ({"other/x": ""}, True)])
def test_cases_beside_the_project_count_and_other_folders_do_not(project, change, skipped):
    files = qa(more="paths: [app.py, ../libs/**]\ncases: ../../../gold/cases.jsonl")
    project.commit(under("bot", files) | {"gold/cases.jsonl": cases(), "libs/a": ""})
    project.branch(change)
    assert bool(project.at("bot").evalbot("compare").suite["skipped"]) == skipped


def test_a_pattern_cannot_leave_the_repository(project):
    project.commit(under("bot", qa(more="paths: [app.py, ../../libs/**]")))
    outcome = project.at("bot").evalbot("validate")
    assert (outcome.code, "suite.yaml:3: `../../libs/**` in `paths` leads out" in outcome.text) == (2, True)


def is_skipped(project, files, change):
    base = project.commit(files)
    [suite] = Request(project.write(change).root).load()
    return bool(skip_reason(suite, base, Head.read(project.root)))


@pytest.mark.parametrize(
    ("paths", "read", "unread"),
    [
        ("['**', '!**.md', 'prompts/**']", "prompts/a.md", "notes.md"),
        ("['**', '!**/*.md', prompts]", "prompts/a.md", "docs/a.md"),
        ("['lib/**.py']", "lib/deep/a.py", "lib/deep/a.txt"),
        ("['lib/*.jsx?']", "lib/a.js", "lib/a.json"),
        ("['v[0-9]+/*']", "v12/a", "vx/a"),
        ("['lib/?.txt']", "lib/a.txt", "lib/ab.txt"),
    ],
)
@pytest.mark.parametrize("skipped", [True, False])
def test_a_suite_is_skipped_only_if_git_and_github_agree(project, paths, read, unread, skipped):
    files = qa(more=f"paths: {paths}") | {read: "", unread: ""}
    assert is_skipped(project, files, {unread if skipped else read: "x"}) == skipped


@pytest.mark.parametrize(
    ("line", "used"),
    [
        ("python bot/main.py", "bot/main.py"),
        ("python bot/main.py", "bot/helper.py"),
        ("python -m bot.main", "bot/main.py"),
        ("cd bot && uvicorn main:app", "bot/main.py"),
        ('sh "$PWD/run.sh"', "bot/main.py"),
        ("npm run build", "build.js"),
        ("make index", "build.js"),
        ("make ask", "bot/main.py"),
        ("python bot/run", "bot/helper.py"),
        ('python -c "import bot.main"', "bot/helper.py"),
    ],
)
@pytest.mark.parametrize("skipped", [True, False])
def test_what_a_shell_line_names_always_counts(project, line, used, skipped):
    files = qa(more=f"paths: [lib]\nsetup: pip install .\nstart: '{line}'") | {
        "lib/a": "",
        "bot/main.py": "import helper",
        "run.sh": "python bot/main.py",
        "package.json": '{"scripts": {"build": "node build.js", "docs": "cat README"}}',
        "bot/run": "import helper",
        "Makefile": "BOT := bot/main.py\nDOC = README\nindex: code\ncode:\n\tnode build.js\ndocs:\n\tcat $(DOC)\n"
        "ask:\n\tpython $(BOT)\n",
    }
    assert is_skipped(project, files, {"README" if skipped else used: "x"}) == skipped


def test_the_script_of_a_command_always_counts(project):
    files = qa(more="paths: [lib]", target="{command: node bot.js}") | {"lib/a": "", "bot.js": ""}
    assert not is_skipped(project, files, {"bot.js": "x"})


def test_a_restored_cache_is_no_change(project):
    assert is_skipped(project, qa(more="paths: ['**', '!README']"), {".evalbot/cache.sqlite": "x"})
    assert not head_of(project.root)[1]
