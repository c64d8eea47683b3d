"""A batch, which is a folder of documents with their facts and spans, as one case a document."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from evalbot.files.documents import read_document
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.options import Label
from evalbot.suite.entry import CaseEntry
from evalbot.suite.folders import BATCH_FILE, CASES, first_case_file
from evalbot.suite.spec import CaseFiles

DOCUMENTS = "documents"
OWN_SPANS, PREDICTED_SPANS = ".meta.yaml", ".predictions.yaml"

_Name = Annotated[Label, Field(min_length=1)]


class _Fact(TypedDict):
    id: _Name
    text: _Name


class _Document(TypedDict):
    file: _Name
    introduced_facts: list[_Fact]


class _BatchCase(TypedDict):
    documents: list[_Document]


def find(folder: Path, wanted: CaseFiles, place: Place) -> Path | None:
    """The batch that a suite's `cases` names, by its own folder or by the `cases/` in it."""
    named = [Path(os.path.normpath(folder / path)) for path in wanted.path or [CASES]]
    tops = [path.parent if path.name == CASES and not first_case_file(path) else path for path in named]
    top = next(filter(first_case_file, tops), None)
    if top and (len(named) > 1 or wanted.key or wanted.fields):
        raise place.error("a batch is the only source of a suite's cases, and takes no `key` or `fields`. Remove them.")
    if wanted.predictions and not top:
        message = f"`predictions` is for a batch, and `path` names none: a folder with {CASES}/ID/{BATCH_FILE}."
        raise place.at("predictions").error(message)
    return top


def read(
    root: Path, top: Path, predictions: Path | None, recorded: bool, place: Place
) -> tuple[list[Source], Iterator[CaseEntry]]:
    """The files that decide the cases, whether or not they exist, and the cases. Only `recorded` ones get spans."""
    if predictions and not recorded:
        raise place.at("predictions").error("the spans come from `predictions` or from a `target`. Keep one.")
    if predictions and not (predictions / CASES).is_dir():
        missing = Source.under(root, predictions / CASES).name
        raise place.at("predictions").error(f"there is no folder `{missing}`. The path is relative to the suite's.")
    mirror, ending = (predictions, PREDICTED_SPANS) if predictions else (top, OWN_SPANS)
    files = []
    entries = []
    for folder in sorted(path for path in (top / CASES).iterdir() if path.is_dir() and not path.name.startswith(".")):
        files.append(source := _inside(root, top, folder / BATCH_FILE))
        for at, file, facts in _documents(source):
            files.append(document := _inside(root, top, folder / DOCUMENTS / file))
            if not document.path.is_file():
                raise at.at("file").error(f"there is no file `{document.name}`. Add it, or correct the name.")
            name = file.with_suffix("")
            case = {"id": f"{folder.name}/{name}", "input": {"document": document.text(), "facts": facts}}
            if recorded:
                spans = _inside(root, mirror, mirror / CASES / folder.name / DOCUMENTS / f"{name}{ending}")
                files.append(spans)
                case["output"] = _spans(spans)
            entries.append(CaseEntry(at, case))
    if recorded:
        _refuse_stray_spans(root, mirror, ending, {file.path for file in files})
    return files, iter(entries)


def _refuse_stray_spans(root: Path, folder: Path, ending: str, known: set[Path]) -> None:
    """Spans for a document that is not listed would count for nothing."""
    for path in sorted((folder / CASES).glob(f"*/{DOCUMENTS}/**/[!.]*{ending}")):
        if path not in known:
            message = f"these spans are for a document that no {BATCH_FILE} lists. List it, or rename or remove this."
            raise Place(Source.under(root, path), line=1).error(message)


def _documents(source: Source) -> Iterator[tuple[Place, PurePosixPath, list[_Fact]]]:
    place = Place(source)
    case = validated(_BatchCase, read_document(source) or {}, place)
    for index, document in enumerate(case["documents"]):
        at = place.at("documents", index)
        file = PurePosixPath(document["file"].removeprefix(f"{DOCUMENTS}/"))
        if file.is_absolute() or ".." in file.parts or not file.name or "\0" in str(file):
            raise at.at("file").error(f"`file` must name a file in {DOCUMENTS}/, such as `lease.md`.")
        yield at, file, document["introduced_facts"]


def _inside(root: Path, top: Path, path: Path) -> Source:
    source = Source.under(root, path)
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(top)):
        raise Place(source, line=1).error("this is a link that leads out of its batch. Put the file itself here.")
    return source


def _spans(source: Source) -> dict[str, Any]:
    """A single span is left as it is written: if it is malformed, it fails."""
    from evalbot.scorers.locations import SHAPE

    data = read_document(source) if source.path.exists() else None
    if data is None:
        return {"facts": []}
    if not isinstance(data, dict) or not isinstance(data.get("facts", {}), list | None):
        raise Place(source, ("facts",)).error(f"spans are written as {SHAPE}.")
    return {"facts": data["facts"] or []}
