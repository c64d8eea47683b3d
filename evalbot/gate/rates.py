"""How high a rate may really be, given how few cases it was counted on."""

from math import ceil, exp, fsum, lgamma, log

from evalbot.records import EPSILON

_ALPHA = 0.05
_HALVINGS = 40


def upper_bound(count: float, total: float) -> float:
    """The exact (Clopper-Pearson) one-sided 95% bound. A count that repeats made fractional is rounded up."""
    hits, trials = ceil(count - EPSILON), round(total)
    if hits >= trials:
        return 1.0
    log_binomials = [lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1) for k in range(hits + 1)]
    low, high = hits / trials, 1.0
    for _ in range(_HALVINGS):
        rate = (low + high) / 2
        log_hit, log_miss = log(rate), log(1 - rate)
        log_chances = (each + k * log_hit + (trials - k) * log_miss for k, each in enumerate(log_binomials))
        chance_of_so_few = fsum(map(exp, log_chances))
        if chance_of_so_few > _ALPHA:
            low = rate
        else:
            high = rate
    return high
