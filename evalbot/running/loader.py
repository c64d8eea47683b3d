"""Finds and loads the suites that a command names, in the working tree or in another revision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalbot.change.paths import check_paths
from evalbot.errors import Invalid, suggest
from evalbot.suite.cases import Cases
from evalbot.suite.folders import default_suites, find_suites, places_of, suite_file
from evalbot.suite.load import load
from evalbot.suite.model import Suite
from evalbot.suite.spec import Spec


@dataclass(frozen=True)
class SuiteLoader:
    root: Path
    """The project's folder in the working tree, resolved."""
    names: Sequence[str] = ()
    """Names or paths of suites. None at all means every suite."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    cases_read: dict[object, Cases] = field(default_factory=dict)
    """A case file that is the same in two revisions is parsed once."""

    def load(self, root: Path, folder: Path) -> Suite:
        """One suite of any checkout."""
        return load(root, folder, self.overrides, self.cases_read)

    def suites(self) -> list[Suite]:
        """The working tree's. All are loaded, so that a mistake in the last one is found before the first one runs."""
        return self._load_all(find_suites(self.root, self.names))

    def suites_beside(self, base_root: Path) -> list[Suite]:
        """As `suites`, but a name that only the base has is no error: the change deletes that suite."""
        folders = []
        for names in self._each_name():
            in_base = self._places_in(base_root, names)
            if names:  # so that a new suite of the same name cannot stand in for the base's
                folders += [(self.root / place).resolve() for place in in_base if suite_file(self.root / place)]
            try:
                folders += find_suites(self.root, names)
            except Invalid:
                if not in_base:
                    raise
        return self._load_all(list(dict.fromkeys(folders)))

    def gone_since(self, base_root: Path) -> list[Path]:
        """The folders of the base's suites that the command names, and that the working tree does not have."""
        places = (place for names in self._each_name() for place in self._places_in(base_root, names))
        return [base_root / place for place in dict.fromkeys(places) if not suite_file(self.root / place)]

    def check_overrides(self, suites: Sequence[Suite]) -> None:
        """Raise `Invalid` for a `--set` that has no effect on any suite."""
        for key in self.overrides:
            if not any(key in suite.overridden for suite in suites):
                top = key.split(".")[0]
                hint = "Check each step of the path." if top in Spec.model_fields else suggest(top, Spec.model_fields)
                raise Invalid(f"--set {key}: no suite has such a key or a `${{{key}}}`. {hint}")

    def _each_name(self) -> list[list[str]]:
        return [[name] for name in self.names] or [[]]

    def _places_in(self, base_root: Path, names: Sequence[str]) -> list[Path]:
        """Where the base has the suite of one name, or with no name all its suites. The paths are relative."""
        if not names:
            return [folder.relative_to(base_root) for folder in default_suites(base_root)]
        folders = [folder.resolve() for folder in places_of(self.root, names[0])]
        places = [folder.relative_to(self.root) for folder in folders if folder.is_relative_to(self.root)]
        return [place for place in places if suite_file(base_root / place)][:1]

    def _load_all(self, folders: Sequence[Path]) -> list[Suite]:
        suites, errors = [], []
        for folder in folders:
            try:
                suite = self.load(self.root, folder)
                check_paths(suite)
                suites.append(suite)
            except Invalid as error:
                errors.append(str(error))
        if errors:
            raise Invalid("\n".join(errors))
        return suites
