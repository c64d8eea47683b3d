import asyncio
import threading
import time

import pytest

from evalbot.errors import Unmeasured
from evalbot.files import limits
from evalbot.llm.base import Prompt, Question
from evalbot.llm.endpoint import GIVE_UP_AFTER
from evalbot.llm.providers.server import asked_wait
from evalbot.llm.throttle import Throttle
from tests.llm.support import CLAUDE, OPENAI, Checkout, ask, ask_all, gateway, in_turn
from tests.support.fake_http import Reply
from tests.support.fake_model import KEY, fault

both = pytest.mark.parametrize("spec", [CLAUDE, OPENAI], ids=["anthropic", "openai"])


@both
def test_passing_faults_are_survived_and_not_paid_for(model, tmp_path, spec):
    model.answer = in_turn(fault(429), fault(529, retry_after=None), Reply(502, b"<html>"), Reply(0), fault(408), "Yes")
    answer, gate = ask(tmp_path, spec=spec)
    assert (answer.value, len(model.calls), gate.spent.calls) == ("Yes", 6, 1)


@both
def test_a_time_out_is_tried_again_a_few_times(model, tmp_path, spec):
    over = threading.Event()

    def answer(call):
        if call.prompt == "never" or len(model.calls) == 1:
            over.wait(30)
        return "Yes"

    model.answer = answer
    try:
        assert ask(tmp_path, "once", spec, timeout=1)[0].value == "Yes"
        never, _ = ask(tmp_path, "never", spec, timeout=0.1)
    finally:
        over.set()
    assert never.fault
    assert "`timeout` of 0.1 s" in never.error


@both
def test_what_is_left_is_the_providers_fault_and_a_later_asker_tries_again(model, tmp_path, spec):
    model.answer = in_turn(*[fault(429, "Slow down.")] * 6, "Yes")
    first, waited, later = ask_all(gateway(tmp_path), tmp_path, "aaa", spec, at_once=2)
    assert (first.value, first.fault, first.usage.calls) == (None, True, 0)
    assert first.error.endswith("answered 429: Slow down.")
    assert waited == first
    assert later.value == "Yes"


def test_retry_after_holds_back_every_call(model, tmp_path):
    times = []

    def answer(call):
        times.append(time.monotonic())
        if len(times) == 1:
            return fault(429, retry_after=0.4)
        time.sleep(0.2 if len(times) == 2 else 0)
        return "Yes"

    model.answer = answer
    answers = ask_all(gateway(tmp_path), tmp_path, "abcd", at_once=2)
    assert {answer.value for answer in answers} == {"Yes"}
    assert min(times[2:]) - times[0] >= 0.4


def test_a_wait_past_the_bound_is_not_sat_out(model, tmp_path):
    model.answer = in_turn(fault(429, retry_after=3600), "Yes")
    refused, next_one = ask_all(gateway(tmp_path), tmp_path, "ab", at_once=1)
    assert refused.fault
    assert "3,600 s" in refused.error
    assert next_one.value == "Yes"


def test_a_server_that_takes_few_at_once_answers_them_all(model, tmp_path):
    seats = threading.Semaphore(4)

    def answer(call):
        if not seats.acquire(blocking=False):
            return fault(429, retry_after=0.03)
        time.sleep(0.02)
        seats.release()
        return "Yes"

    model.answer = answer
    answers = ask_all(gateway(tmp_path), tmp_path, map(str, range(100)), OPENAI, at_once=32)
    assert {answer.value for answer in answers} == {"Yes"}


def test_the_throttle_halves_once_a_burst_and_widens_again():
    async def run():
        throttle, flying, seen = Throttle(), [], []

        async def call(refused):
            async with throttle.turn():
                sent_at = time.monotonic()
                flying.append(1)
                seen.append(len(flying))
                await asyncio.sleep(0)
                flying.pop()
                if refused:
                    throttle.slow_down(0, sent_at)
                    raise ConnectionError

        await asyncio.gather(*(call(True) for _ in range(16)), return_exceptions=True)
        await asyncio.gather(*(call(False) for _ in range(200)))
        return seen[16:]

    seen = asyncio.run(run())
    assert max(seen[:16]) == 8
    assert max(seen) > 16


def test_a_dead_server_is_given_up(model, tmp_path):
    model.answer = lambda call: fault(503, "Down.")
    answers = ask_all(gateway(tmp_path), tmp_path, map(str, range(200)), at_once=1)
    assert all(answer.fault and "503: Down." in answer.error for answer in answers)
    assert len(model.calls) == 6 * GIVE_UP_AFTER


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_server_that_was_given_up_is_tried_once_its_failures_are_forgotten(model, tmp_path, forgotten):
    model.answer = lambda call: "Yes" if call.prompt == "later" else fault(503, "Down.")

    async def run():
        gate = gateway(tmp_path)
        async with Checkout(tmp_path) as host:
            host.push_async_callback(gate.close)
            for text in map(str, range(GIVE_UP_AFTER)):
                await gate.ask(CLAUDE, Question(Prompt(text), str), host, 5)
            if forgotten:
                gate.forget_failures()
            return await gate.ask(CLAUDE, Question(Prompt("later"), str), host, 5)

    assert asyncio.run(run()).value == ("Yes" if forgotten else None)


@both
def test_a_prompt_that_is_too_long_costs_only_itself(model, tmp_path, spec):
    model.answer = lambda call: "Yes" if call.prompt == "short" else fault(400, "prompt is too long")
    *long, short = ask_all(gateway(tmp_path), tmp_path, [*map(str, range(10)), "short"], spec, at_once=1)
    assert all("prompt is too long" in answer.error and not answer.fault for answer in long)
    assert (short.value, len(model.calls)) == ("Yes", 11)


@pytest.mark.parametrize(
    ("replies", "value", "is_fault", "rejected"),
    [
        ([fault(400)], None, True, False),
        ([fault(400), fault(503)], None, True, False),
        ([fault(400), "OK", "Yes"], "Yes", False, False),
        ([fault(400), "OK", fault(400)], None, False, True),
    ],
    ids=["for any prompt", "then down", "once", "for this prompt"],
)
def test_a_400_with_no_known_cause_is_the_prompts_only_if_another_prompt_passes(
    model, tmp_path, replies, value, is_fault, rejected
):
    model.answer = in_turn(*replies)
    answer, _ = ask(tmp_path, spec=OPENAI)
    assert (answer.value, answer.fault, answer.rejected) == (value, is_fault, rejected)


def test_a_prompt_over_the_limit_is_not_sent(model, tmp_path):
    answer, _ = ask(tmp_path, "x" * (limits.PROMPT_CHARS + 1), OPENAI)
    assert (answer.rejected, answer.fault, model.calls) == (True, False, [])


@pytest.mark.parametrize(
    ("spec", "reply", "words"),
    [
        (CLAUDE, fault(401, f"{KEY} is wrong"), "key in `ANTHROPIC_API_KEY`"),
        (OPENAI, fault(403), "key in `OPENAI_API_KEY`"),
        (CLAUDE, fault(404), "Check `model`"),
        (CLAUDE, fault(429, details={"error_code": "workspace_spend_limit_reached"}), "spend limit"),
        (OPENAI, fault(429, code="insufficient_quota"), "spend limit"),
        (CLAUDE, fault(400, "You have reached your specified API usage limits."), "spend limit"),
        (CLAUDE, fault(400, "You have reached your specified workspace API usage limits."), "spend limit"),
        (CLAUDE, fault(400, "anthropic-workspace-id is required."), "Set `ANTHROPIC_WORKSPACE_ID`"),
        (CLAUDE, fault(400, "The provided model identifier is invalid."), "Check `model`"),
        (OPENAI, Reply(400, [{"error": {"message": "API key not valid."}}]), "`OPENAI_API_KEY`.*\nAPI key not valid"),
    ],
)
def test_what_no_retry_mends_stops_the_suite(model, tmp_path, spec, reply, words):
    model.answer = lambda call: reply
    with pytest.raises(Unmeasured, match=words) as caught:
        ask(tmp_path, spec=spec)
    assert KEY not in str(caught.value)
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}, 50),
        ({"retry-after": "-1"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after_in_each_form(headers, seconds):
    assert asked_wait(headers, now=10) == seconds
