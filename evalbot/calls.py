"""What a side is asked, and what it says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, Self, TypeVar

from evalbot.records import Case, Row, Usage, Variant

T = TypeVar("T")

HEAD, BASE = "head", "base"
"""The roles of a comparison's sides, and the names of their yardsticks."""
_MOST_REPEATS = 1000
_MOST_IN_SERIES = 1_000_000
THIS_RUN, EARLIER_RUN = "", "earlier"
"""When a model gave a reply. The second is for one that does not name its run."""


class Call(NamedTuple):
    """One request for an output."""

    case: Case
    variant: Variant
    repeat: int
    """Its number among the answers to this case, from 0: in the planned run, or in its `series`."""
    fresh: bool = False
    """It must be answered by new processes, and neither it nor its judging may come from the cache."""
    yardstick: str = HEAD
    """Whose case it is. That yardstick plays the user of a conversation, with either side."""
    session: "Session | None" = None
    """Set where it is one turn of a conversation. The case's input is then the messages so far."""
    renewed: bool = False
    """It is a planned call that is asked again, to replace the replies of earlier runs with new ones."""
    series: int | None = None
    """Set for a re-run. Re-runs of different series are had in different ways, so one cannot stand in for another."""

    @classmethod
    def rerun(cls, case: Case, variant: Variant, series: int, repeat: int, fresh: bool = True) -> Self:
        return cls(case, variant, repeat, fresh, series=series)

    def of(self, yardstick: str) -> Self:
        """As a call for one of that yardstick's cases."""
        return self if self.yardstick == yardstick else self._replace(yardstick=yardstick)

    @property
    def is_rerun(self) -> bool:
        return self.series is not None

    @property
    def sample(self) -> int:
        """A number that no other answer to this case has. Rows and the keys of the cache hold it."""
        if self.series is None:
            return self.repeat
        return _MOST_REPEATS + self.series * _MOST_IN_SERIES + self.repeat

    @property
    def key(self) -> tuple[str, str | None, int]:
        """What it shares with the same call to another side, and with its row."""
        return self.case.id, self.variant.label, self.sample

    @property
    def draw(self) -> int:
        """Which sample of a model it takes. A re-run that need not be fresh replays the planned run's first."""
        return 0 if self.is_rerun and not self.fresh else self.sample

    @property
    def uncached(self) -> bool:
        """No reply that it rests on may come from an earlier run."""
        return self.fresh or self.renewed


class Turn(NamedTuple):
    """One time that the sides are asked."""

    round: int = 0
    """Of re-runs, whose draws the sides share. The planned run has 0."""
    renewed: bool = False
    repeated: bool = False
    """The planned run is asked once more, with the same replies, to see which case sends which request."""


class Provenance(NamedTuple):
    """The models' replies that an answer may rest on."""

    requests: str = ""
    """A hash of the requests."""
    runs: frozenset[str] = frozenset()
    """Those in which the replies were given."""

    @property
    def replayed(self) -> bool:
        return bool(self.runs - {THIS_RUN})


class Session(NamedTuple):
    """One conversation with one side."""

    id: str
    call: Call
    """The one that the whole conversation answers."""

    @property
    def fields(self) -> dict[str, str]:
        return {"conversation_id": self.id}

    @property
    def variables(self) -> dict[str, str]:
        return {"EVALBOT_CONVERSATION_ID": self.id}


@dataclass(slots=True)
class Grade:
    """What one yardstick's scorers make of one answer. The fields are those of a `Row`."""

    scores: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] | None = None
    notes: dict[str, str] | None = None
    details: dict[str, Any] | None = None
    judging: Usage | None = None
    error: str | None = None
    fault: bool = False
    lost: tuple[str, ...] = ()
    unscored: Sequence[str] = ()
    """The scorers that had no score for it, by the answer's own fault."""


class Answer(NamedTuple):
    """What a side said to a call."""

    output: Any = None
    error: str | None = None
    seconds: float = 0.0
    fault: bool = False
    """The error is a model provider's, and not the side's."""
    usage: Usage | None = None
    context: Any = None
    requests: str | None = None
    grades: Mapping[str, Grade] = MappingProxyType({})
    """By yardstick, where it was scored elsewhere: by another tool, an earlier run or a shard."""
    provenance: Provenance = Provenance()

    @classmethod
    def stored(cls, row: Row, yardsticks: Sequence[str] = (HEAD, BASE), unscored: Sequence[str] = ()) -> Self:
        """The answer in a row that these yardsticks scored."""
        grade = Grade(
            row.scores, row.weights, row.notes, row.details, row.judging, row.error, row.fault, row.lost, unscored
        )
        return cls(
            row.output,
            row.error,
            row.seconds,
            row.fault,
            row.usage,
            row.context,
            row.requests,
            dict.fromkeys(yardsticks, grade),
        )


Answered = Sequence[tuple[Call, Answer]]


class BothSides(NamedTuple, Generic[T]):
    """What the two sides of a matchup gave. The reference's is empty if there is none, or if it failed."""

    candidate: list[T]
    reference: list[T]


def mean_cost(rows: Sequence[Row]) -> float | None:
    """The dollars of an answer, without its judging.

    None if a price or an answer's usage is unknown, or if no call was seen, since they may all have avoided the proxy.
    """
    if any(row.usage is None and row.error is None for row in rows):
        return None
    used = [row.usage for row in rows if row.usage and not row.fault]
    total = sum(used, Usage())
    return total.usd / len(used) if total.calls and total.usd is not None else None


def row_of(call: Call, answer: Answer, grade: Grade) -> Row:
    return Row(
        call.case.id,
        call.variant.label,
        call.sample,
        answer.output,
        {**grade.scores},
        grade.error,
        answer.seconds,
        grade.lost,
        grade.weights,
        grade.notes,
        grade.details,
        grade.fault,
        answer.usage,
        grade.judging,
        answer.context,
        answer.requests,
    )
