"""The little English that it takes to tell a conflict from an overlap."""

from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """One form for a word's inflections. It need not be a word."""
    if not word.isalpha() or len(word) < 4:
        return word
    for ending, rest in (("ies", "y"), ("ied", "y"), ("ss", "ss"), ("ing", ""), ("ed", ""), ("s", "")):
        if word.endswith(ending) and len(word) - len(ending) > 2:
            word = word.removesuffix(ending) + rest
            break
    word = word.removesuffix("e") if len(word) > 3 else word
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


COURTESY = _set("a an the please hi hello hey thanks kindly")
NEGATIONS = _set("no not never cannot non")
PRONOUNS = _set("it they this that these those he she such its their")
VERBS = _set(
    "is are was were be been has have had do does did can may must will would should take takes get gets "
    "carry carries come comes receive receives cost costs last lasts need needs use uses"
)
"""Those that say little, and so stand in for each other. The first one ends the subject."""
CONDITIONS = _set(
    "for if when unless except on in to by with without from at during under over above below after before"
)
"""What follows one of these may limit a claim."""
FILLER = (
    COURTESY
    | PRONOUNS
    | VERBS
    | _set("for if when on in to by with from at during of and or as via within up per than")
    | _set("i we you my our your me us there all any also only still just now currently previously yes longer")
    | _set("typically usually normally generally always about around what which how who where why")
)
_VAGUE = "answer result total sum value default limit maximum minimum fee price amount number count correct final"
VAGUE = frozenset(map(stem, _VAGUE.split()))
"""A claim about only these, such as "The answer is 5", means nothing without its question."""
SYMMETRIC = _set("and or nor with plus times equals vs versus is are")

_SIZES = (
    {"ms": 0.001, "millisecond": 0.001, "second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "h": 3600}
    | {"day": 86400, "week": 604800, "month": 2628000, "year": 31536000},
    {"byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"g": 1, "gram": 1, "kg": 1000, "oz": 28.35, "lb": 453.6, "lbs": 453.6, "pound": 453.6},
    {"mm": 0.001, "cm": 0.01, "m": 1, "meter": 1, "km": 1000, "inch": 0.0254, "mile": 1609},
    {"%": 1, "percent": 1},
    {"$": 1, "dollar": 1, "usd": 1},
    {"€": 1, "euro": 1, "eur": 1},
    {"£": 1, "gbp": 1},
    {"am": 1, "pm": -1},  # the sign only tells them apart
)
UNITS = {stem(unit): (next(iter(sizes)), size) for sizes in _SIZES for unit, size in sizes.items()}
"""Each unit's dimension and size."""
CALENDARS = _set("business working calendar")
_SPELLED = "two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: str(number) for number, word in enumerate(_SPELLED.split(), 2)}

_OPPOSITES = (
    "allowed/forbidden allowed/prohibited required/optional included/excluded enabled/disabled accepted/rejected "
    "approved/denied increase/decrease open/closed true/false valid/invalid eligible/ineligible safe/unsafe "
    "available/unavailable supported/unsupported possible/impossible refundable/nonrefundable legal/illegal "
    "sensitive/insensitive correct/incorrect temporary/permanent transient/permanent faster/slower higher/lower "
    "public/private automatically/manually"
)
OPPOSITES = {(stem(a), stem(b)) for pair in _OPPOSITES.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
