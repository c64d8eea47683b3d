"""What became of the mutants, as a row of the audit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import unified_diff

from evalbot.errors import counted, joined
from evalbot.files.values import as_text, clipped
from evalbot.scorers.mutation.making import Golden, Mutant
from evalbot.scorers.mutation.mends import Mend, mends_for, snippet, unmendable
from evalbot.scorers.mutation.rules import SEVERITY
from evalbot.tasks.audit.verdict import Gap, Outcome, Section, outcome

NAME = "Mutants"
_FAILS_OVER = 1 / 3
"""The share of plainly wrong mutants that may pass. A check for one right keyword lets a quarter through."""
_SHOWN, _SHOWN_CHARS = 3, 160
_NO_ANSWER = ("empty answer", "question echoed", "another case's answer")


@dataclass(slots=True)
class Tally:
    goldens: list[Golden] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    """The cases with no golden that passes."""
    rejected: list[Mutant] = field(default_factory=list)
    survivors: list[Mutant] = field(default_factory=list)
    for_judge: list[Mutant] = field(default_factory=list)
    """Neither of those: only a judge could still reject them."""
    ruled: dict[Mutant, bool] = field(default_factory=dict)
    """Whether the judge passed each that it was asked about."""
    stopped: str | None = None
    """Why it was not asked about the whole sample."""

    @property
    def tried(self) -> int:
        return len(self.rejected) + len(self.survivors) + len(self.ruled)

    @property
    def left(self) -> int:
        """How many mutants only a judge could reject, and none was asked about."""
        return len(self.for_judge) - len(self.ruled)

    @property
    def sources(self) -> dict[str | None, int]:
        """By the field of a case that they came from, the number of goldens."""
        return dict(Counter(golden.source for golden in self.goldens))

    def disown(self, goldens: set[Golden]) -> None:
        """To reject a near miss of what is itself rejected proves nothing."""
        self.without += [golden.case.id for golden in self.goldens if golden in goldens]
        self.goldens = [golden for golden in self.goldens if golden not in goldens]
        for mutants in (self.rejected, self.for_judge):
            mutants[:] = [mutant for mutant in mutants if mutant.golden not in goldens]


def report(tally: Tally) -> Section:
    survivors = tally.survivors + [mutant for mutant, passed in tally.ruled.items() if passed]
    if not tally.tried and not tally.left:
        return Section(NAME, "NOT USED", "No case has a good output that passes, and that a rule can change.")
    mends = mends_for(survivors, tally.goldens)
    by_rule = {rule: [mutant for mutant in survivors if mutant.change.rule == rule] for rule in SEVERITY}
    gaps = [_gap(rule, some, mends) for rule, some in by_rule.items() if some]
    if tally.stopped:
        message = f"Not tried: {counted(tally.left, 'mutant')} that only the judge could reject. {tally.stopped}"
        gaps.append(Gap("low", message, "Audit with the judge, and a `budget` that has room for them."))
    result = outcome(
        failed=_damning_share(tally) > _FAILS_OVER or _takes_no_answer(tally),
        in_doubt=bool(tally.stopped) or any(gap.severity != "low" for gap in gaps),
    )
    if tally.without:
        message = f"Few or no mutants, for want of a good output that passes: {counted(len(tally.without), 'case')}."
        gaps.append(Gap("low", message, "Give each a `good_output`.", tally.without))
    rejected = tally.tried - len(survivors)
    data = {
        "tried": tally.tried,
        "rejected": rejected,
        "left": tally.left,
        "goldens": tally.sources,
        "survivors": [_survivor(mutant, mends.get(mutant)) for mutant in survivors],
        "mends": list({id(mend): mend for mend in mends.values()}.values()),
    }
    return Section(NAME, result, _evidence(tally, rejected, result), gaps, data, shows_failing=rejected > 0)


def _evidence(tally: Tally, rejected: int, result: Outcome) -> str:
    tried = tally.tried
    text = f"{rejected:,} of {tried:,} are rejected ({100 * rejected // tried}%)." if tried else "None was tried."
    if rejected < tried and result == "CONFIRMED":
        text += " The rest are worse, but not wrong."
    if tally.left:
        text += f" {tally.left:,} more were not put to the judge."
    if origins := [f"`{source}` in {counted(count, 'case')}" for source, count in tally.sources.items()]:
        text += f" Made from {joined(origins)}."
    return text


def _survivor(mutant: Mutant, mend: Mend | None) -> dict[str, object]:
    return {
        "case": mutant.golden.case.id,
        "rule": mutant.change.rule,
        "severity": SEVERITY[mutant.change.rule],
        "output": mutant.output,
        "mend": None if mend is None else mend.scorer,
    }


def _takes_no_answer(tally: Tally) -> bool:
    """Whether most cases pass with one kind of output that answers nothing, however many other kinds they reject."""
    passed = Counter(m.change.rule for m in (*tally.survivors, *(m for m in tally.ruled if tally.ruled[m])))
    tried = Counter(m.change.rule for m in (*tally.rejected, *tally.survivors, *tally.for_judge))
    return any(passed[rule] > tried[rule] / 2 for rule in _NO_ANSWER)


def _damning_share(tally: Tally) -> float:
    """Of the plainly wrong mutants, those that pass. The judge's sample stands for all that it was drawn from."""
    rejected, survivors, for_judge, ruled = (
        [mutant for mutant in some if SEVERITY[mutant.change.rule] == "high"]
        for some in (tally.rejected, tally.survivors, tally.for_judge, tally.ruled)
    )
    passed = len(for_judge) * sum(tally.ruled[mutant] for mutant in ruled) / len(ruled) if ruled else 0
    return (len(survivors) + passed) / (len(rejected) + len(survivors) + len(for_judge) or 1)


def _gap(rule: str, survivors: Sequence[Mutant], mends: Mapping[Mutant, Mend]) -> Gap:
    some = survivors[:_SHOWN]
    shown = [f"{mutant.golden.case.id} passes with: {_shown(mutant)}" for mutant in some]
    first = survivors[0]
    if first in mends:
        shown += ["", snippet(mends[first], dict.fromkeys(mutant.golden.case.id for mutant in some))]
    if advice := unmendable(first):
        fix = advice
    elif first.part.kind == "ranking":
        fix = "Add the scorer shown, if this matters to your users."
    else:
        fix = "Add the scorer shown, once, and its field to every case. With --out, audit.json has each case's value."
        if isinstance(first.change.value, str):
            fix += " Where the wording may vary, add `correctness` instead."
    message = f"{rule.capitalize()}: every scorer passes {counted(len(survivors), 'such mutant')}."
    cases = list(dict.fromkeys(mutant.golden.case.id for mutant in survivors))
    return Gap(SEVERITY[rule], message, fix, cases, "\n".join(shown).rstrip())


def _shown(mutant: Mutant) -> str:
    value = mutant.change.value
    if mutant.part.kind == "code":
        lines = list(unified_diff(mutant.part.of(mutant.golden.output).splitlines(), value.splitlines(), n=0))
        return clipped(" ".join(lines[3:]), _SHOWN_CHARS)
    path = ".".join(map(str, (*mutant.part.path, *mutant.change.path)))
    text = as_text(value) or '""'
    return clipped(f"{path} = {text}" if path else text, _SHOWN_CHARS)
