"""JUnit XML. The elements are counted, since a header's totals are often wrong."""

from collections.abc import Mapping
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from evalbot.files.source import Place, Source
from evalbot.importers import failures
from evalbot.importers.properties import Recorder
from evalbot.importers.samples import Sample, Samples, number
from evalbot.records import Case, Row


def read(source: Source, data: bytes, fields: Mapping[str, str]) -> Samples | None:
    """None for XML of another kind."""
    root = _parse(source, data)
    if root.tag not in ("testsuites", "testsuite"):
        return None
    reading = Samples("JUnit XML")
    recorder = Recorder(reading, fields)
    tests = [(parent.get("name", ""), test) for parent in root.iter() for test in parent.findall("testcase")]
    for suite, test in tests:
        group = test.get("classname") or suite
        name = "::".join(dict.fromkeys(filter(None, [group, test.attrib["name"]])))
        failure, crashed = _failure(test)
        skipped = test.find("skipped") is not None or test.get("status") in ("notrun", "disabled", "skipped")
        if skipped and failure is None:
            reading.skipped.append(name)
            continue
        row = Row("", output=test.findtext("system-out"))
        with suppress(ValueError):
            row.seconds = number(float(test.get("time", ""))) or 0.0
        # Some runners repeat the test's name as its class.
        case = Case(name, category=(suite if group == test.get("name") else group) or None)
        recorder.add(Sample(case, row, identity=suite), _properties(test), failure, crashed)
    if root.get("name") == "vitest tests" and all(len(sample.row.scores) < 2 for sample in reading.samples):
        reading.notes.append("Vitest's JUnit XML has no scores. If you use vitest-evals, run with `--reporter=json`.")
    return recorder.finish()


def _failure(test: Element) -> tuple[str | None, bool]:
    """Why the test failed, and whether that was a crash."""
    if not (found := test.findall("error") or test.findall("failure")):
        return None, False
    message, trace = found[0].get("message", ""), (found[0].text or "").strip()
    if found[0].tag == "error" or failures.is_crash(found[0].get("type", ""), message):
        return failures.crash(message, trace), True
    return failures.assertion(message, trace), False


def _properties(test: Element) -> dict[str, str]:
    """A test may record a placeholder first, so the last value counts. Its first `category` does, and every tag."""
    found: dict[str, str] = {}
    for each in test.iterfind("properties/property[@name]"):
        name, value = each.attrib["name"], each.get("value", (each.text or "").strip())
        if name == "tag":
            name, value = "tags", ",".join(filter(None, [found.get("tags"), value]))
        found[name] = found.get(name, value) if name == "category" else value
    return found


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
