"""What the sides were seen to read, as far as it bears on the verdict. A shard's file holds it too."""

from dataclasses import dataclass, field


@dataclass
class Observed:
    """The paths are from the head's root."""

    lacking: list[str] = field(default_factory=list)
    """The git-ignored files that the head read, and the base does not have."""
    leftover: list[str] = field(default_factory=list)
    """Those that it read as they were before this run, while the base made its own, as an app does its cache."""
    shared: list[str] = field(default_factory=list)
    """Those that the base was pointed at too."""
    edits_used: bool = False
    """A side read a file that the change edits."""
    scoring: list[str] = field(default_factory=list)
    """The files that the change edits, and the scorers read."""
    dependencies: list[str] = field(default_factory=list)
    """The lock files and requirements that the change edits, and that neither side installed from."""
    outside: list[str] = field(default_factory=list)
    """The app's files outside the repository that a side read as the other side, or an earlier run, left them."""

    def __or__(self, other: "Observed") -> "Observed":
        return Observed(
            sorted({*self.lacking, *other.lacking}),
            sorted({*self.leftover, *other.leftover}),
            sorted({*self.shared, *other.shared}),
            self.edits_used or other.edits_used,
            sorted({*self.scoring, *other.scoring}),
            sorted({*self.dependencies, *other.dependencies}),
            sorted({*self.outside, *other.outside}),
        )
