"""The fake's check against GitHub's OpenAPI description is only worth something if it can fail."""

import pytest
import requests

from tests.support.fake_github import FakeGitHub
from tests.support.openapi import published


@pytest.mark.parametrize(
    ("query", "body", "problem"),
    [
        ("", {"state": "green"}, "green"),
        ("", {"state": "success", "descripton": "Fine"}, "descripton"),
        ("?size=1", {"state": "success"}, "unknown parameter size"),
    ],
)
def test_a_request_that_github_does_not_describe_fails_the_test(query, body, problem):
    if published("api.github.com.json") is None:
        pytest.skip("needs .tools/api.github.com.json, which .ci/run fetches")
    with pytest.raises(AssertionError, match=problem), FakeGitHub() as github:
        requests.post(f"{github.url}/repos/owner/name/statuses/abc{query}", json=body, timeout=60)
