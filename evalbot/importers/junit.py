"""JUnit XML. The elements are counted, since a header's totals are often wrong."""

import re
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from evalbot.files.source import Place, Source
from evalbot.importers.samples import PASS, Sample, Samples, number
from evalbot.records import Case, Row

_EXCEPTION = re.compile(r"[\w.]*(Error|Exception|Timeout)(?=:|$)")
_ASSERTION = re.compile(r"(?i)assert|comparison|expect")


def read(source: Source, data: bytes) -> Samples | None:
    """None for XML of another kind."""
    root = _parse(source, data)
    if root.tag not in ("testsuites", "testsuite"):
        return None
    reading = Samples("JUnit XML")
    tests = [(parent.get("name", ""), test) for parent in root.iter() for test in parent.findall("testcase")]
    for suite, test in tests:
        group = test.get("classname") or suite
        name = "::".join(dict.fromkeys(filter(None, [group, test.attrib["name"]])))
        error, failure = test.find("error"), test.find("failure")
        if error is None and failure is not None and _is_crash(failure):
            error = failure
        skipped = test.find("skipped") is not None or test.get("status") in ("notrun", "disabled", "skipped")
        if skipped and error is None and failure is None:
            reading.skipped.append(name)
            continue
        row = Row("", output=test.findtext("system-out"))
        with suppress(ValueError):
            row.seconds = number(float(test.get("time", ""))) or 0.0
        if error is not None:
            row.error, row.lost = _reason(error), (PASS,)
        else:
            row.scores[PASS] = float(failure is None)
            row.notes = None if failure is None else {PASS: _reason(failure)}
        stated = test.find("properties/property[@name='category']")
        # Some runners repeat the test's name as its class.
        kind = stated.get("value") if stated is not None else suite if group == test.get("name") else group
        reading.samples.append(Sample(Case(name, category=kind or None), row, identity=suite))
    return reading


def _is_crash(failure: Element) -> bool:
    """Most runners report any exception in a test as a failure, and name its type there or in the message."""
    raised = _EXCEPTION.match(failure.get("type", "")) or _EXCEPTION.match(failure.get("message", ""))
    # JavaScript's matchers throw a plain `Error`, and a test's own check may raise a plain `Exception`.
    return bool(raised and raised[0] not in ("Error", "Exception") and not _ASSERTION.search(raised[0]))


def _reason(element: Element) -> str:
    return "\n".join(filter(None, [element.get("message"), (element.text or "").strip()])) or "No reason is given."


def _parse(source: Source, data: bytes) -> Element:
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def refuse(*_: object) -> None:
        raise Place(source, line=parser.CurrentLineNumber).error("XML that declares entities is not read. Remove them.")

    parser.EntityDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(error) from None
    return builder.close()
