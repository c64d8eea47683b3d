import pytest

from evalbot.errors import Invalid, Unscorable
from tests.scorers.support import check, score

CHUNKS = [
    {"id": 1, "doc": "docs/Shipping FAQ.md", "text": "Orders ship in two days. Returns are free."},
    {"id": 2, "doc": "docs/returns.md", "text": "Returns are\n  free. Refunds take a week."},
]


@pytest.mark.parametrize(
    "output",
    [
        ["x", "7"],
        [3, 7],
        '["x", 7]',
        "x\r\n\r\n7\r\n",
        '{"id": "x"}\n{"id": 7}\n',
        [{"id": "x", "score": 0.1}, {"id": 7, "score": 0.9}],
        [{"chunk_id": "x", "doc_id": 7}, {"chunk_id": 7}],
        [{"id": None, "metadata": {"source": "x"}}, {"id": None, "metadata": {"source": "7"}}],
        [["x", 0.9], ["7", 0.1]],
        {"answer": "yes", "retrieved": ["x", "7"]},
        '{"retrieved": ["x", "7"]}',
    ],
)
@pytest.mark.parametrize("gold", [7, "7", ["7"], "[7]", {"7": 2}, '{"7": 1}'])
def test_shapes_of_ids(output, gold):
    assert score("mrr", output, gold) == 0.5


def test_one_line_is_one_item():
    assert score("mrr", "a\n", "a") == score("mrr", '{"id": "a"}\n', "a") == 1


@pytest.mark.parametrize("output", [[], "", "[]", {"retrieved": []}])
def test_finding_nothing_scores_zero(output):
    assert score("recall@5", output, "a") == score("recall@5", output, [{"text": "a"}]) == 0


@pytest.mark.parametrize(
    "output",
    [None, {"hits": ["a"]}, '{"id": 1, "hits": ["a"]}', "['a', 'b']", [["a", "b"]], [{"text": "a"}], True],
)
def test_an_output_that_cannot_hold_ids_is_not_a_zero(output):
    with pytest.raises(Unscorable):
        score("recall@5", output, "a")


def test_ways_to_give_anchors():
    quote = "free.  Refunds"
    assert score("mrr", CHUNKS, {"text": quote}) == 0.5
    assert score("mrr", CHUNKS, [quote, {"text": "absent"}]) == 0.5
    assert score("mrr", CHUNKS, quote, anchors=True) == 0.5
    assert score("mrr", CHUNKS, extra={"gold_anchors": [quote]}) == 0.5
    assert score("mrr", CHUNKS, "A week.", extra={"anchors": [quote]}) == 0.5
    assert score("mrr", CHUNKS, extra={"anchors": [quote]}, against="anchors") == 0.5
    assert score("mrr", CHUNKS, extra={"anchors": [quote], "ids": [1]}, against="ids") == 1


def test_anchors_match_plain_passages_and_mind_case():
    passages = [chunk["text"] for chunk in CHUNKS]
    assert score("mrr", passages, "Refunds", anchors=True) == 0.5
    assert score("mrr", passages, "refunds", anchors=True) == 0


def test_an_anchor_is_credited_once_and_a_passage_may_hold_several():
    assert score("precision@2", CHUNKS, [{"text": "Returns are free"}]) == 0.5
    both = [{"text": "Orders ship"}, {"text": "Returns are free"}]
    assert [score(name, CHUNKS, both) for name in ("recall@1", "precision@1", "ndcg@1", "ndcg@5", "map")] == [1] * 5


@pytest.mark.parametrize(
    ("doc", "mrr"),
    [("returns", 0.5), ("docs/returns.md", 0.5), ("shipping-faq", 1), ("faq", 0), ("old/returns.md", 0)],
)
def test_doc_limits_an_anchor_to_one_file(doc, mrr):
    assert score("mrr", CHUNKS, [{"text": "Returns are free", "doc": doc}]) == mrr


def test_a_chunk_id_can_name_the_doc():
    gold = [{"text": "free", "doc": "returns"}]
    assert score("mrr", [{"id": "faq:0", "text": "free"}, {"id": "returns:3", "text": "free"}], gold) == 0.5
    with pytest.raises(Unscorable, match="has no `doc`"):
        score("mrr", [{"id": "9f2c", "text": "free"}], gold)


@pytest.mark.parametrize("output", [["returns:0", "faq:1"], [{"id": "returns:0"}], [3, 4]])
def test_anchors_against_bare_ids_are_not_a_zero(output):
    with pytest.raises(Unscorable, match="no retrieved item has a `text`"):
        score("recall@5", output, [{"text": "Returns are free"}])


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ([{"txt": "a"}], "Did you mean `text`"),
        ([{"text": " "}], "must be quoted text"),
        ({"a": "high"}, "grade of `a` must be a number"),
        ({"a": 10**400}, "grade of `a` must be a number"),
        (["a", None], "must be text or a number"),
        ("", "must be text or a number"),
        ("['a', 'b'", "is not JSON"),
    ],
)
def test_bad_gold_is_explained(gold, message):
    with pytest.raises(Invalid, match=message):
        check("recall@5", gold)
