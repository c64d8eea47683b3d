"""Finds suites, and loads one."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalbot.errors import Invalid, suggest
from evalbot.files import limits
from evalbot.files.documents import read_document
from evalbot.files.source import Place, Source
from evalbot.files.validation import explain
from evalbot.files.values import as_text, canonical, digest
from evalbot.records import Variant
from evalbot.scorers.base import Scorer
from evalbot.suite import archon, batch, consistency
from evalbot.suite.cases import Cases, collect
from evalbot.suite.checks import with_checks
from evalbot.suite.derived import add_derived
from evalbot.suite.entries import Entry, find_files, read_entries
from evalbot.suite.model import Suite
from evalbot.suite.overrides import override
from evalbot.suite.spec import CaseFiles, Spec
from evalbot.targets.recorded import RecordedTarget
from evalbot.targets.results import ResultsTarget

SUITE_FILES = ("suite.yaml", "suite.yml", archon.SUITE_FILE)


def suite_file(folder: Path) -> Path | None:
    """A batch is a suite as it is, so one of its files stands in for a suite.yaml."""
    return _written_file(folder) or batch.first_case_file(folder)


def _written_file(folder: Path) -> Path | None:
    return next((folder / name for name in SUITE_FILES if (folder / name).is_file()), None)


def is_archon(folder: Path) -> bool:
    return suite_file(folder) == folder / archon.SUITE_FILE


def default_suites(root: Path) -> list[Path]:
    return [folder for folder in sorted(root.glob("evals/*")) if _written_file(folder)]


def find_root(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has suites in `evals/` or is the top of a git checkout."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists() or default_suites(folder):
            return folder
    return None


def places_of(root: Path, name: str) -> list[Path]:
    """The folders that a suite's name or path may mean, the preferred first."""
    path = Path(name).parent if Path(name).name in SUITE_FILES else Path(name)
    return [root / "evals" / path, path, root / path]


def find_suites(root: Path, names: Sequence[str]) -> list[Path]:
    """The folders of the suites that `names` give by name or path; with none, all under `evals/`."""
    known = default_suites(root)
    if not names and not known:
        raise Invalid(f"There is no suite: no folder in {root / 'evals'} has a suite.yaml. Add one, or give a path.")
    folders = []
    for name in names:
        folder = next(filter(suite_file, places_of(root, name)), None)
        if folder is None:
            hint = suggest(name, (folder.name for folder in known))
            raise Invalid(f"`{name}` is neither a suite in evals/ nor a folder with a suite.yaml. {hint}")
        folders.append(folder.resolve())
    return list(dict.fromkeys(folders)) or known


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
    translated = archon.translate(root, source) if is_archon(folder) else None
    if source.path.name == batch.CASE_FILE:
        data: Any = {"scorers": [{"type": "spans"}]}
    else:
        data = translated.keys if translated else read_document(source)
    if not isinstance(data, dict):
        raise Place(source).error("a suite is a mapping of keys. Start with `target` and `scorers`.")
    overridden = override(source, data, settings)
    if translated:
        archon.default_votes(overridden.data)
    try:
        spec = Spec.model_validate(overridden.data)
    except ValidationError as error:
        raise explain(error, overridden.where) from None
    names_judge = "judge" in spec.model_fields_set
    spec = spec.model_copy(update={"scorers": [scorer.in_suite(names_judge=names_judge) for scorer in spec.scorers]})
    variants = _variants(spec, Place(source, ("variants",)))
    wanted, place = spec.cases or CaseFiles(), Place(source, ("cases",))
    content: object = root
    if isinstance(spec.target, ResultsTarget):
        files, entries = list[Source](), iter(list[Entry]())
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
    spec = with_checks(spec, cases, overridden.where)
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
        fingerprints={scorer.label: _fingerprint(scorer, spec, root) for scorer in spec.scorers},
        overridden={key: value for key, value in settings.items() if key in overridden.used},
    )
    consistency.check(suite, overridden.where, cases.places)
    return suite


def suite_name(root: Path, folder: Path) -> str:
    """Its path in the checkout, less a leading `evals/`."""
    if folder == root or not folder.is_relative_to(root):
        return folder.name
    return folder.relative_to(root).as_posix().removeprefix("evals/")


def _case_files(root: Path, folder: Path, wanted: CaseFiles, place: Place) -> tuple[list[Source], Iterator[Entry]]:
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
        options["judge"].append(scorer.instructions())
    files = [Source.under(root, root / name) for name in spec.sources(scorer) if (root / name).is_file()]
    return digest([options, [file.data().decode("latin-1").replace("\r\n", "\n") for file in files]])
