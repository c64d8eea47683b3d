from evalbot.github.memory import KEPT, Attempt, Memory, recall


def attempt(number, verdict="fail", commit="a" * 40):
    return Attempt(commit=commit, run=10**11, attempt=number, verdict=verdict)


def test_an_attempt_is_kept_once_and_is_not_its_own_predecessor():
    other = attempt(1, commit="b" * 40)
    memory = Memory().adding(other).adding(attempt(1)).adding(attempt(2)).adding(attempt(2, "pass"))
    assert memory.attempts == (other, attempt(1), attempt(2, "pass"))
    assert memory.earlier(attempt(2)) == [attempt(1)]


def test_a_newer_run_on_the_same_commit_is_later_than_any_attempt_of_an_older_one():
    newer = attempt(1).model_copy(update={"run": 10**11 + 1})
    assert Memory().adding(newer).has_later(attempt(5))
    assert not Memory().adding(attempt(5)).has_later(newer)


def test_a_long_memory_stays_small_and_is_read_from_the_second_line_only():
    memory = Memory()
    for number in range(KEPT + 20):
        memory = memory.adding(attempt(number))
    assert (len(memory.attempts), memory.attempts[-1].attempt) == (KEPT, KEPT + 19)
    assert len(memory.line()) < 11_000
    assert recall(f"marker\r\n{memory.line()}\r\nReport") == memory
    assert recall(f"marker\nA model's output:\n{memory.line()}") == Memory()
