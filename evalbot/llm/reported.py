"""Counts what an app says that its own calls to models cost."""

from collections.abc import Callable

from evalbot.llm.budget import Ledger
from evalbot.llm.usage import ReportedUsage, reports_in
from evalbot.records import Usage


class ReportCounter:
    def __init__(self, ledger: Ledger, warn: Callable[[str], None]) -> None:
        self.ledger = ledger
        self.warn = warn

    def count(self, output: object, beside: object, *, counted: bool, expected: bool) -> Usage | None:
        """The total of the usages in an output or beside it. `Gateway.reported` describes the arguments."""
        if beside is None and self.ledger.max_usd is None and isinstance(output, str) and "{" not in output:
            return None
        usages = []
        for key, model, tokens in _reports(output, beside):
            if tokens is None:
                self.warn(
                    f"The target's `{key}` is not understood, so it is not counted. "
                    "If it tells what a model took, give it `input_tokens` and `output_tokens`, or `usd`."
                )
                continue
            usage = self.ledger.prices.usage(model, tokens)
            usages.append(usage)
            if not counted:
                self._pay(model, usage)
        if expected and not usages and output is not None:
            self._warn_left_out(
                "what the target spends on an answer that has no `usage`. Return one, if only `{usd: 0}`."
            )
        return sum(usages, Usage()) if usages else None

    def _pay(self, model: str, usage: Usage) -> None:
        self.ledger.pay(usage)
        if usage.usd is None:
            which = f"calls to `{model}`" if model else "own calls"
            fix = "Add the model to `prices`, or `usd`" if model else "Add a `model`, or `usd`,"
            self._warn_left_out(f"the target's {which}, whose price is unknown. {fix} to its `usage`.")

    def _warn_left_out(self, spending: str) -> None:
        if self.ledger.max_usd is not None:
            self.warn(f"`budget.usd` leaves out {spending}")


def _reports(output: object, beside: object) -> list[ReportedUsage]:
    """An output that is an object is searched first. The other place counts only if no usage there is understood."""
    first, second = (output, beside) if isinstance(output, dict) else (beside, output)
    reports = reports_in(first)
    if all(report.tokens is None for report in reports):
        reports += reports_in(second)
    return reports
