"""How high a rate may really be, given how few cases it was counted on."""

from math import ceil, exp, fsum, lgamma, log

from evalbot.records import EPSILON

_RISK = 0.05
_HALVINGS = 40


def upper_bound(count: float, total: float) -> float:
    """The exact (Clopper-Pearson) one-sided 95% bound. A count that repeats made fractional is rounded up."""
    hits, trials = ceil(count - EPSILON), round(total)
    if hits >= trials:
        return 1.0
    ways = [lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1) for k in range(hits + 1)]
    low, high = hits / trials, 1.0
    for _ in range(_HALVINGS):
        rate = (low + high) / 2
        hit, miss = log(rate), log(1 - rate)
        so_few = fsum(exp(way + k * hit + (trials - k) * miss) for k, way in enumerate(ways))
        low, high = (rate, high) if so_few > _RISK else (low, rate)
    return high
