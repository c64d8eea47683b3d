"""The cases that scorers make from the written ones."""

from collections.abc import Callable
from dataclasses import replace

from evalbot.errors import Invalid
from evalbot.files.source import Keys
from evalbot.scorers.protocols import DerivesCases
from evalbot.suite.cases import Cases
from evalbot.suite.spec import Spec


def add_derived(cases: Cases, spec: Spec, where: Callable[[Keys], str]) -> None:
    """An error about a derived case points at the case that it comes from."""
    written = [case for case in cases.by_id.values() if not case.at_most]
    passed = spec.target.with_ if spec.target else None
    for index, scorer in enumerate(spec.scorers):
        if not isinstance(scorer, DerivesCases):
            continue
        for source in written:
            try:
                derived = scorer.derive(source, passed)
            except Invalid as error:
                raise Invalid(f"{where(('scorers', index))}: {error}") from None
            for case in derived:
                if case.id in cases.by_id:
                    message = f"`{scorer.label}` needs the id `{case.id}` for a case of its own. Choose another."
                    raise cases.places[case.id].error(message)
                cases.by_id[case.id] = replace(case, source=source.id, derived_by=scorer.label)
                cases.places[case.id] = cases.places[source.id]
