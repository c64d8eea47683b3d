"""The wanted cases of a re-run, as values for the filter flags of other tools. A value may select more than those."""

import re
from collections.abc import Mapping, Sequence

EVERYTHING = {"EVALBOT_EXPRESSION": "a or not a", "EVALBOT_PATTERN": "", "EVALBOT_SAMPLES": "*"}
"""promptfoo leaves out the tests that have no description under any pattern but the empty one."""
_MOST_BYTES = 50_000
"""Linux starts no program with a variable or an argument of over 128 KiB."""
_MOST_WORDS = 30
_MARK = re.compile(r"#[0-9a-f]{8}\Z")
"""What an importer adds to the ids of cases that share a name."""


def filters(wanted: Sequence[str], selectors: Mapping[str, str]) -> dict[str, str]:
    """The value of each filter variable. Only an id's words are used, so nothing in it is read as an operator."""
    split = (_MARK.sub("", case).partition("::") for case in wanted)
    tests = [(group, name) if name else ("", group) for group, _, name in split]
    values = {
        "EVALBOT_EXPRESSION": _either([_keywords(group, name) for group, name in tests]) if tests else "",
        "EVALBOT_PATTERN": "|".join(
            r"\W+".join(re.findall(r"\w+", name)[-_MOST_WORDS:]) + r"\W*$" for _, name in tests
        ),
        "EVALBOT_SAMPLES": ",".join(re.sub(r"[^\w:/.-]", "?", selectors.get(case, "*")) for case in wanted),
    }
    return EVERYTHING | {name: value for name, value in values.items() if 0 < len(value.encode()) <= _MOST_BYTES}


def _keywords(group: str, name: str) -> str:
    """For pytest's `-k`, which looks for each word in the names of a test, its class and its file."""
    # xdist may add `@` and the name of a group.
    words = re.findall(r"[\w\[\].+-]+", f"{group.rpartition('.')[2]} {name.partition('@')[0]}")
    plain = [word for word in words if word not in ("and", "or", "not")]
    return " and ".join(plain[:_MOST_WORDS]) or EVERYTHING["EVALBOT_EXPRESSION"]


def _either(terms: Sequence[str]) -> str:
    """The terms joined by `or`, nested in halves, since pytest's parser runs out of stack on a long chain."""
    half = len(terms) // 2
    return f"({_either(terms[:half])} or {_either(terms[half:])})" if half else terms[0]
