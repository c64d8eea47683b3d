"""What `validate` looks for, beyond what stops a suite from loading."""

import pytest

from evalbot.errors import Invalid
from evalbot.suite.lint import check_shell_lines, unread_fields
from evalbot.suite.load import load
from tests.support.suites import CASES, cases, qa

pytestmark = pytest.mark.in_process


def loaded(project, files):
    return load(project.write(files).root, project.root / "evals/qa", {})


@pytest.mark.parametrize(
    ("parts", "place"),
    [
        ({"more": "setup: |\n  touch ran\n  %s"}, "3: the shell cannot read `setup`"),
        ({"more": "start: %s"}, "3: the shell cannot read `start`"),
        ({"more": "stop: %s"}, "3: the shell cannot read `stop`"),
        ({"more": "conversation:\n  reset: %s"}, "4: the shell cannot read `reset`"),
        ({"target": "\n  command: %s"}, "2: the shell cannot read `command`"),
    ],
)
def test_a_shell_line_is_parsed_and_not_run(project, parts, place):
    def checked(line):
        check_shell_lines(loaded(project, qa(**{key: text % line for key, text in parts.items()})))

    checked('touch "ran"')
    with pytest.raises(Invalid, match=f"suite.yaml:{place}"):
        checked('touch "ran')
    assert not (project.root / "ran").exists()


def test_only_the_fields_that_nothing_reads_are_named(project):
    scorers = "[{type: equals, against: gold2.text}, {type: python, function: check.py:long}]"
    files = qa(target="{python: app.py:answer, with: [viewer]}", scorers=scorers)
    files["check.py"] = "def long(output, case): return len(output) > case['least']  # never skip"
    read = {"viewer": "guest", "gold2": {"text": "q"}, "least": 1, "good_output": "q"}
    assert unread_fields(loaded(project, files | {CASES: cases(**read)})) == []
    done = project.write({CASES: cases(**read, skip=True)}).evalbot("validate")
    assert done.code == 0 and f"reads `skip` in the cases, as at {CASES}:1" in done.stdout
