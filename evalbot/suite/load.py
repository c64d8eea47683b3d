"""Loads one suite."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.files.documents import read_document
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.files.values import as_text, canonical, digest
from evalbot.records import Variant
from evalbot.scorers.base import Scorer
from evalbot.scorers.protocols import AsksJudge, FitsSuite
from evalbot.suite import batch, consistency
from evalbot.suite.cases import Cases, collect
from evalbot.suite.checks import with_checks
from evalbot.suite.derived import add_derived
from evalbot.suite.entries import CaseEntry, find_files, read_entries
from evalbot.suite.folders import BATCH_FILE, SUITE_FILES, is_archon, suite_file, suite_name
from evalbot.suite.labels import unify_labels
from evalbot.suite.model import Suite
from evalbot.suite.overrides import override
from evalbot.suite.spec import CaseFiles, Spec
from evalbot.targets.recorded import RecordedTarget
from evalbot.targets.results import ResultsTarget

_NAMED_FILES = 5


@contextmanager
def _paths_explained() -> Iterator[None]:
    """Even asking whether a file exists fails for some paths, such as a text that was given in place of one."""
    try:
        yield
    except OSError as error:
        raise Invalid(f"{error.filename!s:.200}: cannot be read ({error.strerror}). Check the path.") from None


@_paths_explained()
def load(root: Path, folder: Path, settings: Mapping[str, str], read: dict[object, Cases] | None = None) -> Suite:
    """`read` keeps the cases between loads, so that equal files, as both sides' mostly are, are parsed once."""
    source = Source.under(root, suite_file(folder) or folder / SUITE_FILES[0])
    translated = None
    if is_archon(folder):
        from evalbot.suite import archon

        translated = archon.translate(root, source)
    if source.path.name == BATCH_FILE:
        data: Any = {"scorers": [{"type": "spans"}]}
    else:
        data = translated.keys if translated else read_document(source)
    if not isinstance(data, dict):
        raise Place(source).error("a suite is a mapping of keys. Start with `target` and `scorers`.")
    overridden = override(source, data, settings)
    if translated:
        archon.default_votes(overridden.data)
    spec = validated(Spec, overridden.data, overridden.where)
    names_judge = "judge" in spec.model_fields_set
    scorers = [each.in_suite(names_judge=names_judge) if isinstance(each, FitsSuite) else each for each in spec.scorers]
    spec = spec.model_copy(update={"scorers": scorers})
    variants = _variants(spec, Place(source, ("variants",)))
    wanted, place = spec.cases or CaseFiles(), Place(source, ("cases",))
    content: object = root
    if isinstance(spec.target, ResultsTarget):
        files, entries = list[Source](), iter(list[CaseEntry]())
    elif translated:
        if spec.cases:
            raise Invalid("--set cases: the cases of a suite.json are always those in cases/. Leave it out.")
        files, entries = [entry.place.source for entry in translated.entries], iter(translated.entries)
    elif top := batch.find(folder, wanted, place):
        predictions = Path(os.path.normpath(folder / wanted.predictions)) if wanted.predictions else None
        files, entries = batch.read(root, top, predictions, spec.target is None, place)
    else:
        files, entries = _case_files(root, folder, wanted, place)
        content = tuple((file.name, sha256(file.data()).digest()) for file in files) if read is not None else root
    read, recorded = {} if read is None else read, None if spec.target else variants
    labels = recorded and tuple((variant.label, canonical(variant.settings)) for variant in recorded)
    if (key := (source.name, content, wanted.model_dump_json(), labels)) not in read:
        read[key] = collect(entries, wanted.fields, recorded)
    cases = Cases(dict(read[key].by_id), dict(read[key].places), read[key].outputs)
    spec, notes = unify_labels(written := spec, cases)
    spec = with_checks(spec, cases, overridden.where)
    # As they were written, so that a respelled category outdates no baseline.
    scorers = [*written.scorers, *spec.scorers[len(written.scorers) :]]
    add_derived(cases, spec, overridden.where)
    suite = Suite(
        name=suite_name(root, folder),
        root=root,
        folder=folder,
        spec=spec,
        target=spec.target or RecordedTarget(outputs=cases.outputs),
        variants=variants,
        cases=list(cases.by_id.values()),
        places=cases.places,
        outputs=cases.outputs,
        case_files=[file.name for file in files] or list(wanted.path or ["cases/"]),
        fingerprints={scorer.label: _fingerprint(scorer, spec, root) for scorer in scorers},
        overridden={key: value for key, value in settings.items() if key in overridden.used},
    )
    consistency.check(suite, overridden.where, cases.places)
    texts = [source, *files, *_templates(suite)]
    encodings = [note for file in texts if file.path.is_file() for note in file.encoding_notes()]
    return replace(suite, notes=(*_few(encodings), *read[key].notes, *notes))


def _templates(suite: Suite) -> list[Source]:
    """Of a target's files, evalbot itself reads only a prompt's."""
    names = suite.target.all_files(suite.root, suite.variants) if suite.target.models(suite.variants) else []
    return [Source(suite.root / name, name) for name in names]


def _few(notes: list[str]) -> list[str]:
    """A suite may have a file for each case."""
    rest = len(notes) - _NAMED_FILES
    return [*notes[:_NAMED_FILES], f"There are {rest:,} more files that are not UTF-8."] if rest > 1 else notes


def _case_files(root: Path, folder: Path, wanted: CaseFiles, place: Place) -> tuple[list[Source], Iterator[CaseEntry]]:
    found = find_files(folder, wanted, place)
    files = {Source.under(root, Path(os.path.normpath(path))): name for path, name in found.items()}
    return list(files), (entry for file, name in files.items() for entry in read_entries(file, name, wanted))


def _variants(spec: Spec, place: Place) -> list[Variant]:
    """Every combination of the settings."""
    if math.prod(map(len, spec.variants.values())) > limits.VARIANTS:
        raise place.error(f"these settings make over {limits.VARIANTS} variants. List fewer.")
    variants: dict[str | None, Variant] = {}
    for chosen in itertools.product(*map(_labelled, spec.variants.values())):
        named = dict(zip(spec.variants, chosen, strict=True))
        settings = {name: value for name, (_, value) in named.items()}
        parts = [f"{name}={text}" if len(named) > 1 else text for name, (text, _) in named.items()]
        label = ", ".join(parts) if parts else None
        if label in variants:
            raise place.error(f"the variant `{label}` is listed twice. Remove one.")
        variants[label] = Variant(label, settings)
    return list(variants.values())


def _labelled(values: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each value of one setting, with its text. An object goes by its `model`, if that tells it from the others."""
    short = [as_text((value.get("model") or value) if isinstance(value, dict) else value) for value in values]
    return [(text if short.count(text) == 1 else as_text(v), v) for text, v in zip(short, values, strict=True)]


def _fingerprint(scorer: Scorer, spec: Spec, root: Path) -> str:
    """Options at their default are left out, so that a new option in evalbot outdates no baseline."""
    options = scorer.model_dump(mode="json", exclude_defaults=True, exclude=scorer.unscoring, warnings=False)
    if scorer.judged:
        options["judge"], unscoring = [], {"base_url", "api_key_env", "model"}
        for judge in sorted(spec.judge, key=lambda judge: judge.name):
            options["judge"] += [judge.name, judge.model_dump(mode="json", exclude_defaults=True, exclude=unscoring)]
        options["judge"].append(scorer.instructions() if isinstance(scorer, AsksJudge) else "")
    files = [Source.under(root, root / name) for name in spec.sources(scorer) if (root / name).is_file()]
    return digest([options, [file.data().decode("latin-1").replace("\r\n", "\n") for file in files]])
