"""What a caller asks for."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from evalbot.errors import Invalid, legible, suggest
from evalbot.files.spellings import folded
from evalbot.gate.acceptance import Waivers
from evalbot.pipeline.paths import check_paths
from evalbot.records import Case
from evalbot.running.progress import Progress, Silent
from evalbot.suite.cases import Cases
from evalbot.suite.folders import default_suites, find_root, find_suites, places_of, suite_file
from evalbot.suite.load import load
from evalbot.suite.model import WHOLE_TIER, Suite
from evalbot.suite.spec import Spec, Tier


def root_for(suites: Sequence[str]) -> Path:
    """The checkout around the current folder, or else the one around a suite that is given by its path."""
    here = find_root(Path.cwd())
    path = Path(suites[0]).resolve() if suites and Path(suites[0]).exists() else None
    if path and not (here and path.is_relative_to(here)):
        return find_root(path) or here or Path.cwd()
    return here or Path.cwd()


@dataclass(frozen=True)
class Request:
    root: Path
    suites: tuple[str, ...] = ()
    """Names or paths; none means all."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    progress: Progress = field(default_factory=Silent)
    head_commit: str | None = None
    """The commit to name as the head's, where the checkout is a merge of it."""
    fresh: bool = False
    """Ask the models anew, whatever the cache holds."""
    waivers: Waivers = field(default_factory=dict)
    """What has been accepted on the pull request."""
    accepted_since: Callable[[str, str], Waivers] | None = None
    """Given a baseline's commit and path, looks up what was accepted on the pull requests that were merged since."""
    secretless: bool = False
    """The run gets no secrets, as a fork's does not, so a missing one may be accepted."""
    tier: str | None = None
    """By default a comparison runs the tier `pr`, and a suite without the tier runs whole."""
    only: Tier = field(default_factory=Tier)
    """Narrows each suite further. Its `cases` may be globs."""
    failed: Mapping[str, Collection[str]] | None = None
    """Narrows each suite to its cases here, which did not pass when they were last run."""
    merge: Path | None = None
    """The folder of the shards' files, which hold the planned run."""
    blessing: bool = False
    """The run may become the baseline."""
    dry: bool = False
    """No model is called. What each call would cost is counted."""
    history: str | None = ""
    """Whose recorded runs to use: an action's `name`, or if empty the usual or only one's. None uses none."""
    record: bool = False
    """Add a `run` to those. Its answers are then fresh."""
    blame: bool = False
    """Look for the lines that cause each regression."""
    warn: Callable[[str], None] | None = None
    """Tells of a failure that leaves the verdict alone. By default `progress` does."""
    cases_read: dict[object, Cases] = field(default_factory=dict, repr=False, compare=False)

    @property
    def selects(self) -> bool:
        return self.only.selects or self.failed is not None

    def picked(self, suite: Suite) -> set[str] | None:
        """The ids of the cases that the filters leave. None without a filter."""
        if not self.selects:
            return None
        ids = self._matching(suite)
        return ids if self.failed is None else ids.intersection(self.failed.get(suite.name, ()))

    def why_unpicked(self, suite: Suite) -> str | None:
        """If the filters leave nothing of a suite."""
        if not (self.selects and (suite.cases or suite.tool)) or self.picked(suite):
            return None
        if self.failed is None:
            return "No case matches the filters."
        if suite.name not in self.failed:
            return "It has no last result, so `--failed` has no case to run."
        which = " that matches the filters" if self.only.selects else ""
        return f"No case{which} failed when it was last run, so `--failed` has none to run."

    def _matching(self, suite: Suite) -> set[str]:
        ids, others = {case.id for case in suite.cases}, self.only.model_copy(update={"cases": []})
        named = {each for wanted in self.only.cases for each in _named(wanted, ids)} if self.only.cases else ids
        return {case.id for case in suite.cases if case.id in named and others.holds(case)}

    def load(self) -> list[Suite]:
        """Every suite, so that a mistake in the last one is found before the first one runs."""
        return self._checked(self._load(find_suites(self.root.resolve(), self.suites)))

    def load_since(self, base: Path) -> tuple[list[Suite], list[Path]]:
        """The suites, and the folders of those that the request would run in the checkout `base` but that are gone."""
        root = self.root.resolve()
        folders = []
        for names in self._each_name():
            before = _suites_in(base, root, names)
            # These too, so that a new suite of the same name cannot stand in for one.
            folders += [(root / path).resolve() for path in before if names and suite_file(root / path)]
            try:
                folders += find_suites(root, names)
            except Invalid:
                if not before:
                    raise
        suites, gone = self._load(list(dict.fromkeys(folders))), self.missing_since(base)
        return suites if gone else self._checked(suites), gone

    def missing_since(self, base: Path) -> list[Path]:
        root = self.root.resolve()
        before = (path for names in self._each_name() for path in _suites_in(base, root, names))
        return [base / path for path in dict.fromkeys(before) if not suite_file(root / path)]

    def _each_name(self) -> list[list[str]]:
        return [[name] for name in self.suites] or [[]]

    def _load(self, folders: Sequence[Path]) -> list[Suite]:
        root = self.root.resolve()
        suites, errors = [], []
        for folder in folders:
            try:
                suites.append(load(root, folder, self.overrides, self.cases_read))
                check_paths(suites[-1])
            except Invalid as error:
                errors.append(str(error))
        if errors:
            raise Invalid("\n".join(errors))
        return suites

    def _checked(self, suites: list[Suite]) -> list[Suite]:
        for key in self.overrides:
            if not any(key in suite.overridden for suite in suites):
                top = key.split(".")[0]
                hint = "Check each step of the path." if top in Spec.model_fields else suggest(top, Spec.model_fields)
                raise Invalid(f"--set {key}: no suite has such a key or a `${{{key}}}`. {hint}")
        for suite in suites if self.only.selects or not self.only.judge else ():
            suite.refuse_tool("A filter or `--no-judge`")
        if self.failed is not None:
            if not any(suite.name in self.failed for suite in suites):
                raise Invalid("--failed needs a last result, and there is none yet. Run once without it.")
            for suite in (suite for suite in suites if self.failed.get(suite.name)):
                suite.refuse_tool("`--failed`")
        for flag, wanted, of in self._filters() if any(suite.cases for suite in suites) else ():
            known = dict.fromkeys(n for suite in suites if wanted for case in suite.cases for n in of(case) if n)
            had = {folded(name) for name in known}
            for name in wanted:
                if not (_named(name, known) if flag == "--case" else folded(name) in had):
                    raise Invalid(f"{flag} {name}: no case has that. {suggest(name, known)}")
        if self.only.selects and all(suite.cases and not self._matching(suite) for suite in suites):
            raise Invalid("No case matches all of the filters. Leave one out.")
        tiers = [WHOLE_TIER, *(name for suite in suites for name in suite.spec.tiers)]
        if self.tier and self.tier not in tiers:
            raise Invalid(f"--tier {self.tier}: no suite has such a tier. {suggest(self.tier, tiers)}")
        return suites

    def _filters(self) -> list[tuple[str, list[str], Callable[[Case], Sequence[str | None]]]]:
        return [
            ("--case", self.only.cases, lambda case: [case.id]),
            ("--category", self.only.categories, lambda case: [case.category]),
            ("--tag", self.only.tags, lambda case: case.tags),
        ]

    def command(self, verb: str, *flags: str) -> str:
        settings = (word for key, value in self.overrides.items() for word in ("--set", f"{key}={value}"))
        part = [*(["--tier", self.tier] if self.tier else []), *([] if self.only.judge else ["--no-judge"])]
        part += [word for flag, wanted, _ in self._filters() for name in wanted for word in (flag, name)]
        part += [] if self.failed is None else ["--failed"]
        return legible(shlex.join(["evalbot", verb, *self.suites, *flags, *part, *settings]))


def _named(wanted: str, ids: Collection[str]) -> list[str]:
    """An id stands for itself alone, whatever signs it holds. Anything else is a glob."""
    return [wanted] if wanted in ids else [each for each in ids if fnmatchcase(each, wanted)]


def _suites_in(base: Path, root: Path, names: Sequence[str]) -> list[Path]:
    """Where in `base` the suite of one name is; with no name, all are. The paths are relative."""
    if not names:
        return [folder.relative_to(base) for folder in default_suites(base)]
    places = [place.resolve() for place in places_of(root, names[0])]
    paths = [place.relative_to(root) for place in places if place.is_relative_to(root)]
    return [path for path in paths if suite_file(base / path)][:1]
