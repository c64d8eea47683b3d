"""Tells a test that crashed from one whose assertion failed, by what its runner says."""

import re

_EXCEPTION = re.compile(r"[\w.]*(Error|Exception|Timeout)(?=:|$)")
_ASSERTION = re.compile(r"(?i)assert|comparison|expect")
_VERDICT = re.compile(r"(Error: )?(assert\b|expect|Score: |Snapshot |Failed: (?!Timeout))")
"""How the messages of matchers and of `pytest.fail` begin. They may quote an output, which can say anything."""
_PROVIDER = re.compile(
    r"(?i)api[ _]?key.{0,40}(missing|not set|must be set|required|invalid)"
    r"|\b(missing|invalid|incorrect|no) .{0,30}api[ _-]?key"
    r"|rate.?limit(ed|.?error| exceeded| reached)|too many requests|insufficient.quota|overloaded.?error"
)
_UNFINISHED = re.compile(
    r"(Test|Hook) timed out|Exceeded timeout|Failed: Timeout|ECONN(REFUSED|RESET)|ENOTFOUND|fetch failed"
    r"|Cannot find (package|module)"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FRAME = re.compile(r"\s+at .*(:\d+\)?|\(<anonymous>\)|\((Native Method|Unknown Source|index \d+)\))$|\s*\u276f ")


def is_crash(kind: str, message: str) -> bool:
    """Most runners report any exception in a test as a failure, and name its kind apart or in the message."""
    line = _first_line(message)
    raised = _EXCEPTION.match(kind) or _EXCEPTION.match(line)
    # JavaScript's matchers throw a plain `Error`, and a test's own check may raise a plain `Exception`.
    if raised and raised[0] not in ("Error", "Exception"):
        return not _ASSERTION.search(raised[0])
    return not _VERDICT.match(line) and bool(_PROVIDER.search(line) or _UNFINISHED.search(line))


def is_providers(crash: str) -> bool:
    """Whether a crash came of a missing key or a rate limit, and so says nothing about the answer."""
    return bool(_PROVIDER.search(_first_line(crash)))


def assertion(message: str, trace: str) -> str:
    """What failed, without the traceback. Some runners give only a word as the message, or none."""
    if len(message.split()) < 2:
        lines = plain(trace).splitlines()
        message = "\n".join(_marked(trace) or (line for line in lines if not _FRAME.match(line))).strip() or message
    return plain(message) or "No reason is given."


def crash(message: str, trace: str) -> str:
    """Its first line names the cause, which pytest's message for a file that it cannot load does not."""
    if message == "collection failure" and (marked := _marked(trace)):
        message = next(filter(_EXCEPTION.match, reversed(marked)), marked[-1])
    return plain(f"{message}\n{trace}") or "No reason is given."


def plain(text: str) -> str:
    return _COLOUR.sub("", text).strip()


def _first_line(text: str) -> str:
    return plain(text).partition("\n")[0]


def _marked(trace: str) -> list[str]:
    """The lines that pytest marks as the exception's."""
    return [line[1:].strip() for line in plain(trace).splitlines() if line.startswith("E  ")]
