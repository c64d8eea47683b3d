"""Each way of grading oneself, through the real entry point and `/eval accept`."""

import pytest

from tests.support.cheats import WAYS
from tests.support.workflow import Workflow

pytestmark = pytest.mark.in_process


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_break_is_red_until_it_is_accepted(project, github, tmp_path, way):
    base, head = WAYS[way]
    project.commit(base)
    workflow = Workflow(github, tmp_path)
    project.branch(head)
    assert (workflow.run().code, github.statuses[-1]["state"]) == (1, "failure")
    workflow.comment("/eval accept It is meant")
    assert (workflow.rerun().code, github.statuses[-1]["state"]) == (0, "success")
