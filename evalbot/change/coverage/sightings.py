"""What one side was seen to do with the edited files. A shard's file holds it too."""

from dataclasses import dataclass, field

from evalbot.files.values import digest


@dataclass
class Sightings:
    """Files are named from the top of the side's checkout. Probes and phrases go by their `key`."""

    read: set[str] = field(default_factory=set)
    """The files that were read after `setup`: the edited ones, those beside them, and all that Python read."""
    read_by_python: set[str] = field(default_factory=set)
    """The edited ones that the app's own Python read. Of any other read, it is not known whose it was."""
    read_by_setup: set[str] = field(default_factory=set)
    """What `setup` makes of such a file may be used in its place."""
    placed: set[str] = field(default_factory=set)
    """The probes that were put into code."""
    ran: set[str] = field(default_factory=set)
    """The probes that ran for a case."""
    ran_otherwise: set[str] = field(default_factory=set)
    """Those that ran for none in particular, as at start-up."""
    unprobed: set[str] = field(default_factory=set)
    """The edited Python files that also ran without their probes."""
    sent: set[str] = field(default_factory=set)
    """The phrases that went to a model for a case, or that were in an answer."""
    traced: set[str] = field(default_factory=set)
    """The traces that were in any request or answer."""
    watched: bool = False
    """The side's calls to models went through evalbot, as far as they could."""
    called: bool = False
    """There was such a call."""
    missed_calls: bool = False
    """Some calls went past evalbot, or there was too much text to keep."""

    @property
    def saw_every_request(self) -> bool:
        return self.called and not self.missed_calls

    def __or__(self, other: "Sightings") -> "Sightings":
        return Sightings(**{name: value | getattr(other, name) for name, value in vars(self).items()})


def key(*what: object) -> str:
    """Short, and free of any secret that a phrase may hold."""
    return digest(what, 12)
