import pytest

from evalbot.errors import Invalid
from evalbot.github.settings import read_settings

RUNNER = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_EVENT_PATH": "event.json", "GITHUB_REPOSITORY": "o/r"}


@pytest.mark.parametrize("dash", ["-", "_"])
def test_inputs_are_read_in_both_spellings_and_secrets_are_not_shown(dash):
    inputs = {f"INPUT_GITHUB{dash}TOKEN": "hush-1\n", f"INPUT_ANTHROPIC{dash}API{dash}KEY": "hush-2"}
    settings = read_settings(RUNNER | inputs | {"INPUT_SUITES": " a, b\nevals/c,", "INPUT_NAME": ""})
    assert (settings.token, settings.anthropic_api_key) == ("hush-1", "hush-2")
    assert (settings.suites, settings.name) == (("a", "b", "evals/c"), "evalbot")
    assert "hush" not in repr(settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"GITHUB_EVENT_NAME": ""}, "use `evalbot compare`"),
        ({"INPUT_GITHUB-TOKEN": ""}, "`github-token` input"),
        ({"INPUT_GITHUB-TOKEN": "two\nlines"}, "`github-token` input"),
        ({"INPUT_NAME": "../up"}, "`name` input"),
        ({"INPUT_HISTORY": "yes"}, "`history` input must be `true` or `false`"),
        ({"INPUT_NAME": "a\nverdict=pass"}, "`name` input"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(Invalid, match=message):
        read_settings(RUNNER | {"INPUT_GITHUB-TOKEN": "token"} | change)
