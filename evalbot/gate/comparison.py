"""The gate from end to end: screen the planned run, confirm its drops by re-runs, and judge."""

from collections.abc import Iterable

from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.checks import Check
from evalbot.gate.confirmation import Hypotheses
from evalbot.gate.decisions import Decision
from evalbot.gate.evidence import Evidence
from evalbot.gate.gaps import could_break
from evalbot.gate.judging import judgement_of
from evalbot.gate.reruns import RerunLimits, Reruns
from evalbot.gate.results import CheckResults
from evalbot.gate.rules import Gate
from evalbot.gate.screening import Screening
from evalbot.gate.threshold import by_threshold
from evalbot.gate.verdict import Judgement, Remark


class Comparison:
    """One comparison of the head with its reference. Answer the rounds of `reruns`, then take the `judgement`."""

    def __init__(
        self, evidence: Evidence, gate: Gate, keys: BreachKeys | None = None, limits: RerunLimits | None = None
    ) -> None:
        self.evidence = evidence
        self._screening = Screening(evidence, gate, keys or BreachKeys())
        self.checks = self._screening.checks
        self._confirming = gate.confirm and self._screening.is_measured
        self._caveats: list[str] = []
        """Notes on how far the decisions can be trusted."""
        hypotheses = self._screening.hypotheses() if self._confirming else Hypotheses()
        # A few crashes of the base are let pass, but not if they are the start of an outage.
        check_base = self._confirming and bool(self._screening.gaps.at_risk(self.checks))
        self.reruns = Reruns(hypotheses, evidence, limits or RerunLimits(), check_base)

    def judgement(self, remarks: Iterable[Remark] = ()) -> Judgement:
        results = CheckResults(self._screening, self.reruns, self._decisions())
        return judgement_of(self._screening, self.reruns, results, list(remarks), self._caveats)

    def better_base_could_fail(self) -> bool:
        """Whether a rule would break if the base's true scores were better than those that it got."""
        owed = self.evidence.owed_cases
        return any(could_break(check, owed, base_unsure=True) for check in self.checks if check.rule.blocking)

    def _decisions(self) -> dict[Check, Decision]:
        tested_as = self._screening.tested_as
        found = self.reruns.decisions() if self._confirming else by_threshold(tested_as.values())
        decisions = {}
        for check, tested in tested_as.items():
            decision = found.get(tested)
            may_have_grown = decision is not None and decision.status in ("regressed", "unconfirmed")
            if tested.accepted is not None and check.broken and not may_have_grown:
                decision = Decision("regressed", tested.accepted)  # so that it is still shown, as accepted
            if decision:
                decisions[check] = decision
        return decisions
