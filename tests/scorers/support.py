"""Scorers built and called the way the suite loader and a run do it."""

from evalbot.records import Case
from evalbot.scorers import kind_of
from evalbot.scorers.base import Score


def scorer(type_name, **options):
    return kind_of(type_name).model_validate({"type": type_name, **options})


def scored(type_name, output, expected=None, extra=None, **options):
    case = Case("case", expected=expected, extra=extra or {})
    built = scorer(type_name, **options)
    built.check(case)
    result = built.score(output, case)
    return result if isinstance(result, Score) else Score(result)


def score(*args, **options):
    return scored(*args, **options).value


def check(type_name, expected, **options):
    scorer(type_name, **options).check(Case("case", expected=expected))
