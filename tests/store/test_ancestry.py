import pytest

from evalbot.store.ancestry import CommitHeader, lineage


def commits(text):
    """`c:ab@3` is the commit c, with the parents a and b, made at the time 3."""
    parts = (word.replace("@", ":").split(":") for word in text.split())
    return {sha: CommitHeader(tuple(parents), int(time)) for sha, parents, time in parts}


@pytest.mark.parametrize(
    ("seen", "recorded", "expected"),
    [
        pytest.param("e:cd@1 d:a@9 c:a@5 a:@7", "x:a@0 d:a@9 c:a@5 a:@7", "acd", id="a whole clone needs no clock"),
        pytest.param("e:d@1", "d:c@1 f:e@1 b:a@1 c:b@1", "bcd", id="stored parents order a shallow checkout"),
        pytest.param("e:d@5", "c:x@3 g:y@7 a:z@1", "ac", id="beyond a gap the time decides"),
        pytest.param("e:d@5", "x:d@3 y:x@4 b:a@2", "b", id="commits that a forced push dropped"),
        pytest.param("e:dp@5", "x:d@3 d:@2", "d", id="a merged branch opens no gap"),
        pytest.param("", "a:b@1 b:a@1", "", id="an unknown tip"),
        pytest.param("e:a@1", "a:b@1 b:a@1", "ba", id="parents in a circle"),
    ],
)
def test_the_recorded_commits_that_lead_up_to_a_tip(seen, recorded, expected):
    recorded = commits(recorded)
    assert "".join(sha for sha in lineage("e", commits(seen), recorded) if sha in recorded) == expected
