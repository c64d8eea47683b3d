"""promptfoo's tests, from a table, a list or a whole config, as cases that bring their own scorers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from evalbot.errors import Invalid, counted, listing
from evalbot.files.source import Place
from evalbot.files.values import as_text, digest, quoted
from evalbot.suite.entry import CaseEntry
from evalbot.suite.promptfoo import COLUMNS, TEST_KEYS, Placed
from evalbot.suite.promptfoo.assertions import Unsupported, as_scorer, filled, from_cell

_CONFIG_COLUMN = re.compile(r"__config:__expected(\d*):(.+)")
_GATED = {"`latency`": "seconds", "`cost`": "dollars"}
_MOST = 20


def from_config(place: Place, config: dict[str, Any]) -> list[CaseEntry]:
    """Its prompts and providers are not read: the suite's `target` stands in for them."""
    reader = _TestReader()
    tests = config["tests"]
    for key in ("scenarios", "extensions", "redteam"):
        if config.get(key):
            reader.refuse(f"`{key}`", place.at(key))
    default = reader.test(place.at("defaultTest"), config.get("defaultTest") or {})
    listed = enumerate(tests if isinstance(tests, list) else [tests])
    return reader.cases([reader.test(place.at("tests", n), test) for n, test in listed], default)


def from_tests(rows: Sequence[Placed]) -> list[CaseEntry]:
    reader = _TestReader()
    columns = dict.fromkeys(key for _, row in rows if isinstance(row, dict) for key in row)
    if not any(str(key).startswith(COLUMNS) for key in columns):
        return reader.cases([reader.test(place, test) for place, test in rows], {})
    return reader.cases([reader.row(place, dict.fromkeys(columns, "") | row) for place, row in rows], {})


class _TestReader:
    """Reads on past what it refuses, so that one error lists it all."""

    def __init__(self) -> None:
        self._refused: dict[str, dict[Place, None]] = {}
        self._unused: set[str] = set()

    def refuse(self, what: str, place: Place) -> None:
        self._refused.setdefault(what, {})[place] = None

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Unsupported as refusal:
            self.refuse(str(refusal), place)

    def test(self, place: Place, test: Any) -> dict[str, Any]:
        """A test with its place, and with that of each assertion."""
        if not isinstance(test, dict):
            self.refuse("a test that is not written out, such as a `file://`", place)
            return {"place": place}
        test = {key: value for key, value in test.items() if value is not None}
        for key in [key for key in test if key not in TEST_KEYS]:
            self.refuse(f"a test's {quoted(key)}", place.at(key))
        for key, kind in (("vars", dict), ("metadata", dict), ("options", dict), ("assert", list)):
            if not isinstance(test.get(key, kind()), kind):
                self.refuse(f"`{key}` that is not a {'list' if kind is list else 'mapping'}", place.at(key))
                del test[key]
        for key in test.get("options", ()):
            self.refuse(f"the option {quoted(key)}", place.at("options", key))
        for name, value in test.get("vars", {}).items():
            if isinstance(value, list) and value and isinstance(value[0], str):
                self.refuse("a var that lists values, to make a test of each", place.at("vars", name))
        assertions = [(place.at("assert", n), each) for n, each in enumerate(test.get("assert", ()))]
        return {**test, "place": place, "assert": assertions}

    def row(self, place: Place, row: dict[str, Any]) -> dict[str, Any]:
        variables = {key: cell for key, cell in row.items() if not key.startswith("__")}
        special = {key: cell for key, cell in row.items() if key not in variables and as_text(cell).strip()}
        assertions = {key: from_cell(cell) for key, cell in special.items() if key.startswith("__expected")}
        metadata: dict[str, Any] = {}
        # A setting for one assertion comes last, and so wins over one for all.
        for key, cell in sorted(special.items(), key=lambda pair: bool(re.match(r"__config:__expected\d", pair[0]))):
            if key.startswith("__metadata:"):
                name = key.removeprefix("__metadata:")
                metadata[name.removesuffix("[]")] = _split(cell) if name.endswith("[]") else cell
            elif config := _CONFIG_COLUMN.fullmatch(key):
                for column, assertion in assertions.items():
                    if config[1] in ("", column.removeprefix("__expected") or "1"):
                        assertion[config[2]] = cell
            elif key not in (*assertions, "__description", "__metric"):
                self.refuse(f"the column {quoted(key)}", place)
        if "__metric" in special:
            self._unused.add("metric")
        test = {"place": place, "vars": variables, "metadata": metadata, "description": special.get("__description")}
        return test | {"assert": [(place, assertion) for assertion in assertions.values()]}

    def cases(self, tests: Sequence[dict[str, Any]], default: dict[str, Any]) -> list[CaseEntry]:
        cases = [(test["place"], self._case(test, default)) for test in tests]
        if self._refused:
            raise Invalid("\n".join(self._refusals()))
        uses = Counter(case["id"] for _, case in cases)
        for case in (case for _, case in cases if uses[case["id"]] > 1):
            case["id"] += "-" + digest([case["input"], case["scorers"]], 6)
        note = f"A promptfoo test passes if all its assertions do. Not used: their {listing(sorted(self._unused))}."
        return [CaseEntry(place, case, note=note if self._unused else None) for place, case in cases]

    def _case(self, test: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
        variables, metadata = (default.get(key, {}) | test.get(key, {}) for key in ("vars", "metadata"))
        scorers = []
        for name, value in variables.items():
            with self._at(test["place"].at("vars", name)):
                variables[name] = filled(value, variables)
        for place, assertion in (*default.get("assert", ()), *test.get("assert", ())):
            with self._at(place):
                scorers.append(as_scorer(assertion, variables))
                self._unused |= assertion.keys() & {"weight", "metric"}
        name = test.get("description") or digest({key: value for key, value in variables.items() if value != ""}, 8)
        case = {key: metadata.pop(key) for key in ("category", "tags") if key in metadata}
        case |= {"id": " ".join(as_text(name).split()), "input": variables, "scorers": scorers}
        return case | ({"metadata": metadata} if metadata else {})

    def _refusals(self) -> Iterator[str]:
        for what, places in list(self._refused.items())[:_MOST]:
            line = f"{next(iter(places))}: evalbot cannot honour {what}"
            line += f", here and in {counted(len(places) - 1, 'other place')}." if len(places) > 1 else "."
            if what in _GATED:
                line += f" Limit the mean with `gate: {{metric: {what.strip('`')}, max: ...}}`, in {_GATED[what]}."
            yield line
        if len(self._refused) > _MOST:
            yield f"And {len(self._refused) - _MOST} more."
        yield "Rewrite these, or keep them and let the `results` target run promptfoo itself."


def _split(cell: Any) -> Any:
    """A list, whose commas are written `\\,`."""
    if not isinstance(cell, str):
        return cell
    return [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", cell) if part.strip()]
