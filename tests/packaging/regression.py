"""The story that both actions must tell alike: a pull request makes retrieval worse, and a push mends it.

The rankings are a real project's, from its nightly run, and the right values are the ones it published.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.events import merge_checkout, pull_request_event

SUITE = """
    target:
      python: app/search.py:search
    scorers: [recall@5, mrr@10, ndcg@5]
"""

SEARCH = """
    import json
    from pathlib import Path

    MODE = "{mode}"
    RANKINGS = json.loads(Path(__file__).with_name("rankings.json").read_text())

    def search(question):
        return RANKINGS[MODE][question]
"""


@dataclass
class Job:
    """What a runner is given for one `pull_request` run."""

    workspace: Path
    event: dict
    token: str
    env: dict


@dataclass
class Finished:
    """What a runner shows of it afterwards."""

    code: int
    log: str
    outputs: dict
    summary: str
    result: dict | None

    def scores(self, metric, category=None):
        [cell] = [
            cell
            for cell in self.result["suites"][0]["cells"]
            if (cell["metric"], cell["category"]) == (metric, category)
        ]
        return cell["base"], cell["head"]


def pull_request_job(project, github, url, workspace, number=1, action="opened"):
    """A run for the branch `change`, on the server at `url`; `github` is the fake behind it."""
    clone = merge_checkout(project, workspace, number, origin=f"{url}/{github.repository}")
    # actions/checkout leaves this ref. Without one, act's copy of .git would lack refs/ and be no repository.
    clone.git("update-ref", f"refs/remotes/pull/{number}/merge", "HEAD")
    head, base = project.git("rev-parse", "change", "main").split()
    env = {
        "GITHUB_API_URL": url,
        "GITHUB_GRAPHQL_URL": f"{url}/graphql",
        "GITHUB_SERVER_URL": url,
        "GITHUB_REPOSITORY": github.repository,
        "GITHUB_REF": f"refs/pull/{number}/merge",
        "GITHUB_SHA": clone.git("rev-parse", "HEAD"),
        "GITHUB_RUN_ID": "7",
    }
    event = pull_request_event(github.repository, number, head, base, action=action)
    return Job(workspace, event, github.token, env)


def replaying_project(shared):
    rows = [json.loads(line) for line in (shared / "purvia/runs/2026-07-15.jsonl").read_text().splitlines()]
    rankings = {}
    for row in rows:
        rankings.setdefault(row["mode"], {})[row["id"]] = row["retrieved"]
    cases = [
        {"id": row["id"], "input": row["id"], "expected": row["gold"], "category": row["category"]}
        for row in rows
        if row["mode"] == "hybrid"
    ]
    return {
        "evals/retrieval/suite.yaml": SUITE,
        "evals/retrieval/cases.jsonl": cases,
        "app/rankings.json": rankings,
        "app/search.py": SEARCH.format(mode="hybrid"),
    }


def check_regression_then_fix(runner, project, github, shared, folder):
    """`runner` takes a `Job` and gives a `Finished`; `github` is an `EmulatedGitHub`."""
    project.commit(replaying_project(shared))
    harmful = project.branch({"app/search.py": SEARCH.format(mode="vector")})
    number = github.open_pull_request()

    red = runner(pull_request_job(project, github.fake, github.url, folder / "opened", number))

    assert red.code == 1, red.log
    assert red.outputs["verdict"] == "fail", red.log
    assert red.scores("recall@5") == pytest.approx((0.950, 0.875))
    assert red.scores("recall@5", "lexical") == pytest.approx((1.000, 0.850))
    [comment] = github.comments(number)
    assert red.outputs["comment-url"] == comment["html_url"]
    for text in ("0.875 (🔴 -0.075)", "0.850 (🔴 -0.150)", "q12", "q31", "q34", "q43", "q58", "q60"):
        assert text in comment["body"]
        assert text in red.summary
    assert _last_status(github) == (harmful, "evalbot", "failure")

    mended = project.commit({"app/search.py": SEARCH.format(mode="hybrid") + "    # Back to hybrid.\n"})
    green = runner(pull_request_job(project, github.fake, github.url, folder / "pushed", number, "synchronize"))

    assert green.code == 0, green.log
    assert green.outputs["verdict"] == "pass"
    [edited] = github.comments(number)
    assert edited["id"] == comment["id"]
    assert "0.950 (±0.000)" in edited["body"]
    assert "🔴 -" not in edited["body"]
    assert _last_status(github) == (mended, "evalbot", "success")


def _last_status(github):
    status = github.fake.statuses[-1]
    return status["sha"], status["context"], status["state"]
