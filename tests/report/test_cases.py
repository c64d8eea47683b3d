from evalbot.records import Change, ChangedAnswers, Metric, Row, Run
from evalbot.report.cases import cards, kinds, typical
from tests.support.results import errored, failed


def body(base, head, **fields):
    suite = failed(base=Run(rows=[Row("q1", "hybrid", output=base)]))
    suite.head = Run(rows=[Row("q1", "hybrid", output=head, **fields)])
    return cards(suite, 1)[0].body(600)


def test_a_case_is_shown_once_however_many_variants_it_moved_in():
    moves = [("q1", "hybrid"), ("q1", "keyword"), ("q2", "keyword")]
    suite = failed(changes=[Change(case, variant, {"mrr@10": (1.0, 0.5)}, True) for case, variant in moves])
    first, second = cards(suite, 2)
    assert first.title == "`q1` · `mrr@10` 1.000 → 0.500 in `hybrid` and 1 more · What does error E4012 mean?"
    assert "also in   keyword" in first.body(600)
    assert second.case.id == "q2"
    assert kinds(suite) == {"worse": 2}


def test_repeats_show_the_heads_worst_and_the_bases_best():
    rows = [Row("q1", None, n, f"costs {cost}", {"cost": cost}) for n, cost in enumerate([2, 3, 1])]
    suite = failed(
        head=Run(rows=rows),
        base=Run(rows=rows),
        metrics=[Metric("cost", high=None, direction="lower")],
        changes=[Change("q1", None, {"cost": (1, 2)}, True)],
    )
    [card] = cards(suite, 5)
    assert (card.head.output, card.base.output) == ("costs 3", "costs 1")


def test_a_crash_is_shown_as_an_error_and_not_as_an_answer():
    card = cards(errored(), 1)[0]
    assert "errored in `hybrid`" in card.title
    assert "head      error: The target raised KeyError" in card.body(600)
    assert "null" not in card.body(600)
    assert kinds(errored()) == {"errored": 2}


def test_a_long_error_keeps_its_first_line_and_its_end():
    shown = body("a", None, error="Exit code 1\n" + "noise\r\n" * 5000 + "\x1b[31mthe cause\x1b[0m")
    assert "error: Exit code 1" in shown
    assert "noise\n+           the cause\n" in shown
    assert len(shown) < 1000


def test_a_baseline_has_no_outputs_to_show():
    suite = failed()
    suite.base.blessed = True
    assert " base " not in cards(suite, 1)[0].body(600)


def test_retrieved_objects_take_a_line_each():
    hits = [{"score": 0.5, "text": "Long text. " * 500, "id": f"doc-{n}"} for n in range(30)]
    shown = body(hits, hits[::-1], details={"mrr@10": {"ranks": [30], "of": 1}})
    assert "…\n            · 2. doc-1: Long text." in shown
    assert "+ head      Relevant at rank 30." in shown
    assert "✓ 30. doc-0: Long text." in shown
    assert "… 30 items in all" in shown


def test_long_outputs_are_shown_from_where_they_differ():
    shown = body("Same words. " * 500 + "Yes.", "Same words. " * 500 + "No.")
    assert "Yes." in shown
    assert "No." in shown


def test_an_empty_answer_and_a_trailing_blank_can_be_seen():
    assert "The base's output is text, and the head's is empty." in body("Paris", "")
    assert "- base      Paris\n+ head      Paris␣" in body("Paris", "Paris ")


def test_a_note_that_several_scorers_give_is_shown_once():
    shown = body("a", "b", notes={"recall@5": "Missed doc-1.", "mrr@10": "Missed doc-1."})
    assert shown.count("Missed doc-1.") == 1


def test_a_card_leads_with_the_score_that_fell():
    scores = {"brevity": (0.2, 0.9), "tone": (1.0, 0.9), "mrr@10": (1.0, 0.5)}
    [card] = cards(failed(changes=[Change("q1", "hybrid", scores, True)]), 1)
    assert "`mrr@10` 1.000 → 0.500" in card.title


def test_a_case_that_changed_in_several_variants_leaves_room_for_other_typical_ones():
    keys = [(case, variant) for case in ("q3", "q4", "q5", "q6") for variant in ("hybrid", "keyword")]
    shown = typical(failed(changed_answers=ChangedAnswers(keys, 12)))
    assert [(card.case.id, len(card.changes)) for card in shown] == [("q3", 2), ("q4", 2), ("q5", 2)]
