"""When the sampling thread's ticks fall.

The times follow from the clock alone, so that watchers share a wake-up, and so do a machine's
ranks. Each wake-up holds the program up for about a millisecond.
"""

from itertools import accumulate

# While a long run is calm, both of these periods become uneven ones of about a second.
ROUTINE_TICK, CALM_TICK = 0.5, 1.0
_SHORTEST_CALM_TICK, _LONGEST_CALM_TICK = 0.5, 1.5
# Even ticks would always meet a step of half a second or a second at the same line.
_CALM_CYCLE = list(accumulate(_SHORTEST_CALM_TICK + n * n * 2**0.5 % 1 for n in range(60)))


def next_tick(period: float, after: float, is_calm: bool) -> float:
    if not _is_uneven(period, is_calm):
        return (after // period + 1) * period
    within = after % _CALM_CYCLE[-1]
    return after - within + next(time for time in _CALM_CYCLE if time > within)


def longest_gap(period: float, is_calm: bool) -> float:
    return _LONGEST_CALM_TICK if _is_uneven(period, is_calm) else period


def _is_uneven(period: float, is_calm: bool) -> bool:
    return is_calm and period in (ROUTINE_TICK, CALM_TICK)
