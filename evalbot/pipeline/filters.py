"""The flags that narrow a run to some of a suite's cases."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from evalbot.errors import Invalid, suggest
from evalbot.files.spellings import folded
from evalbot.records import Case
from evalbot.suite.model import Suite
from evalbot.suite.spec import Tier


@dataclass(frozen=True)
class Filters:
    only: Tier = field(default_factory=Tier)
    """The ids, categories and tags that were asked for, and whether the judge is. An id may be a glob."""
    failed: Mapping[str, Collection[str]] | None = None
    """With `--failed`: by suite, the cases that did not pass when they were last run."""

    @property
    def selects(self) -> bool:
        return self.only.selects or self.failed is not None

    def picked(self, suite: Suite) -> set[str] | None:
        """The ids of the cases that the filters leave. None without a filter."""
        if not self.selects:
            return None
        ids = self._matching(suite)
        return ids if self.failed is None else ids.intersection(self.failed.get(suite.name, ()))

    def why_none(self, suite: Suite) -> str | None:
        """A reason to skip the suite, if the filters leave none of its cases."""
        if not self.selects or suite.is_empty or self.picked(suite):
            return None
        if self.failed is None:
            return "No case matches the filters."
        if suite.name not in self.failed:
            return "It has no last result, so `--failed` has no case to run."
        which = " that matches the filters" if self.only.selects else ""
        return f"No case{which} failed when it was last run, so `--failed` has none to run."

    def check(self, suites: Sequence[Suite]) -> None:
        """Raise `Invalid` for a filter that cannot be meant, such as a tag that no case has."""
        if self.only.selects or not self.only.judge:
            for suite in suites:
                suite.refuse_tool("A filter or `--no-judge`")
        if self.failed is not None:
            _check_failed(self.failed, suites)
        if cases := [case for suite in suites for case in suite.cases]:
            self._check_names(cases)
        if self.only.selects and all(suite.cases and not self._matching(suite) for suite in suites):
            raise Invalid("No case matches all of the filters. Leave one out.")

    def flags(self) -> list[str]:
        """The words of a command line that asks for the same."""
        words = [] if self.only.judge else ["--no-judge"]
        for flag, wanted, _ in self._by_flag():
            for name in wanted:
                words += [flag, name]
        if self.failed is not None:
            words.append("--failed")
        return words

    def _matching(self, suite: Suite) -> set[str]:
        ids = {case.id for case in suite.cases}
        if self.only.cases:
            ids = {each for wanted in self.only.cases for each in _named(wanted, ids)}
        others = self.only.model_copy(update={"cases": []})
        return {case.id for case in suite.cases if case.id in ids and others.holds(case)}

    def _check_names(self, cases: Sequence[Case]) -> None:
        for flag, wanted, names_of in self._by_flag():
            if not wanted:
                continue
            known = dict.fromkeys(name for case in cases for name in names_of(case) if name)
            spellings = {folded(name) for name in known}
            for name in wanted:
                found = _named(name, known) if flag == "--case" else folded(name) in spellings
                if not found:
                    raise Invalid(f"{flag} {name}: no case has that. {suggest(name, known)}")

    def _by_flag(self) -> list[tuple[str, list[str], Callable[[Case], Sequence[str | None]]]]:
        return [
            ("--case", self.only.cases, lambda case: [case.id]),
            ("--category", self.only.categories, lambda case: [case.category]),
            ("--tag", self.only.tags, lambda case: case.tags),
        ]


def _check_failed(failed: Mapping[str, Collection[str]], suites: Sequence[Suite]) -> None:
    if not any(suite.name in failed for suite in suites):
        raise Invalid("--failed needs a last result, and there is none yet. Run once without it.")
    for suite in suites:
        if failed.get(suite.name):
            suite.refuse_tool("`--failed`")


def _named(wanted: str, ids: Collection[str]) -> list[str]:
    """An id stands for itself alone, whatever signs it holds. Anything else is a glob."""
    return [wanted] if wanted in ids else [each for each in ids if fnmatchcase(each, wanted)]
