import pytest

from tests.support.suites import CASES, app, cases, qa

PATHS = "paths: [app.py, lib, '!**/*.md']"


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


@pytest.mark.parametrize("target", ["app.py:answer", "app:answer"])
def test_the_targets_own_file_always_counts(project, target):
    project.commit(qa(more="paths: [lib]", target=f"{{python: '{target}'}}") | {"lib/kept.py": ""})
    project.branch({"app.py": app(0)})
    assert project.evalbot("compare").code == 1


def test_a_pattern_that_matches_nothing_does_not_switch_the_suite_off(project):
    project.commit(qa(more="paths: [ap.py]"))
    project.branch({"app.py": app(0)})
    assert project.evalbot("compare").code == 1
