"""PyGithub against the fake: who the comment belongs to, and what faults cost."""

import time

import pytest

from evalbot.github.client import Client, Status
from evalbot.github.retrying import ATTEMPTS, GitHubError
from tests.support.fake_github import ACTIONS_BOT

MARKER = "<!-- evalbot: evalbot -->"
SHA = "a" * 40


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


def connect(github, token=None):
    return Client(github.url, github.repository, token or github.token)


@pytest.mark.parametrize("login", [ACTIONS_BOT, "team-app[bot]", "maintainer"])
def test_a_comment_is_ours_only_by_author_and_marker(github, login):
    others = [
        github.add_comment(1, f"{MARKER}\nForged", "stranger"),
        github.add_comment(1, f"{MARKER}\nForged", "other-app[bot]"),
        github.add_comment(1, f"> {MARKER}\n> Quoted", login),
        github.add_comment(1, "<!-- evalbot: nightly -->\nAnother job", login),
        github.add_comment(2, f"{MARKER}\nAnother pull request", login),
        github.add_comment(1, "By a deleted account", "ghost"),
    ]
    others[-1]["user"] = None
    before = [comment["body"] for comment in others]
    token = github.issue_token(login)
    urls = {connect(github, token).put_comment(1, MARKER, text) for text in ("First", "Second")}

    assert [comment["body"] for comment in github.comments] == [*before, f"{MARKER}\nSecond"]
    assert urls == {github.comments[-1]["html_url"]}


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("status", [502, 429, 0])
@pytest.mark.parametrize("at", range(1, 9))
def test_a_fault_at_any_request_doubles_and_loses_nothing(github, at, status, after):
    github.fail(status, at=at, after=after)
    client = connect(github)
    client.set_status(SHA, Status("evalbot", "pending", "Running", None))
    client.put_comment(1, MARKER, "First")
    client.put_comment(1, MARKER, "Second")
    client.set_status(SHA, Status("evalbot", "failure", "Worse", None))

    assert github.requests[at - 1].status == status
    assert [comment["body"] for comment in github.comments] == [f"{MARKER}\nSecond"]
    assert [each["state"] for each in github.statuses] == ["pending", "failure"]


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        ({"status": 429, "headers": {"Retry-After": "7"}}, 7),
        ({"status": 403, "headers": {"Retry-After": "9"}}, 9),
        ({"status": 403, "headers": {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1030"}}, 31),
        ({"status": 403, "message": "You have exceeded a secondary rate limit."}, 60),
        ({"status": 429}, 60),
    ],
)
def test_a_rate_limit_is_waited_out_as_asked(github, waits, monkeypatch, fault, wait):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    github.fail(**fault)
    connect(github).set_status(SHA, Status("evalbot", "success", "Fine", None))
    assert (waits, len(github.statuses)) == ([wait], 1)


@pytest.mark.parametrize(
    ("fault", "requests", "denied"),
    [
        ({"status": 403, "headers": {"Retry-After": "3600"}}, 1, False),
        ({"status": 503}, ATTEMPTS, False),
        ({"status": 0}, ATTEMPTS, False),
        ({"status": 422}, 1, False),
        ({"status": 403, "message": "Resource not accessible by integration"}, 1, True),
    ],
)
def test_it_gives_up_within_a_bound(github, waits, fault, requests, denied):
    github.fail(**fault, times=100)
    with pytest.raises(GitHubError) as raised:
        connect(github).set_status(SHA, Status("evalbot", "success", "Fine", None))
    assert (len(github.requests), raised.value.denied) == (requests, denied)
    assert sum(waits) < 10


def test_any_description_fits_a_status(github):
    connect(github).set_status(SHA, Status("evalbot", "failure", "🔴 Worse:\n" + "é" * 200, None))
    assert github.statuses[0]["description"] == "Worse: " + "é" * 132 + "…"
