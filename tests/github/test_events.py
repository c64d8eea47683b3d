import pytest

from evalbot.errors import Invalid
from evalbot.github.events import choose_job, read_payload
from tests.support.events import pull_request_event

HEAD, BASE = "a" * 40, "b" * 40


@pytest.mark.parametrize("action", ["opened", "synchronize", "reopened"])
def test_a_pull_request_event_names_what_to_compare(action):
    job = choose_job("pull_request", pull_request_event("o/r", 7, HEAD, BASE, action=action))
    assert (job.number, job.head_sha, job.base_sha, job.base_ref) == (7, HEAD, BASE, "main")


@pytest.mark.parametrize(
    ("name", "payload", "message"),
    [
        ("release", {}, "no job for the `release` event. Run it on `pull_request`"),
        ("pull_request_target", pull_request_event("o/r", 7, HEAD, BASE), "secrets"),
        ("pull_request", {}, "`pull_request.number`"),
        ("pull_request", [], "no valid `object`"),
        ("pull_request", pull_request_event("o/r", 7, "--option", BASE), "`pull_request.head.sha`"),
    ],
)
def test_any_other_event_is_refused_with_the_reason(name, payload, message):
    with pytest.raises(Invalid, match=message):
        choose_job(name, payload)


def test_a_missing_payload_is_named(tmp_path):
    with pytest.raises(Invalid, match="GITHUB_EVENT_PATH"):
        read_payload(tmp_path / "event.json")
