"""The values that a search may give each key. The sweeper sees only numbers, and never the user's text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pinnrun.cli.hydra_bridge import swept_interval
from pinnrun.cli.sweep_setup import MOST_JOBS, SWEEP_FUNCTION, listed_values
from pinnrun.errors import BadInput

# Enough to tell trials apart, and few enough to read and type.
DIGITS = 4


@dataclass(frozen=True)
class Listed:
    """The sweeper picks a place in the list. Its own reading of range(...) would include the end, unlike a sweep's."""

    texts: Sequence[str]
    ordered: bool

    @property
    def for_sweeper(self) -> str:
        places = range(len(self.texts))
        return f"int(interval(0,{places[-1]}))" if self.ordered else f"choice({','.join(map(str, places))})"

    @property
    def extremes(self) -> Sequence[str]:
        return [self.texts[0], self.texts[-1]] if self.ordered else self.texts

    def text(self, value: float) -> str:
        return self.texts[int(value)]


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool

    @property
    def for_sweeper(self) -> str:
        interval = f"{type(self.low).__name__}(interval({self.low!r},{self.high!r}))"
        return f"tag(log,{interval})" if self.log else interval

    @property
    def extremes(self) -> Sequence[str]:
        return [repr(self.low), repr(self.high)]

    def text(self, value: float) -> str:
        if isinstance(self.low, int):
            return str(value)
        # The ends of a narrow interval, such as 0.999 to 0.9999, share their first digits.
        shared = max(0, int(math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))))
        return repr(min(max(float(f"{value:.{DIGITS + shared}g}"), self.low), self.high))


def read_axis(key: str, text: str) -> Listed | Interval | str:
    """The values to search, or the one value that the key has."""
    if SWEEP_FUNCTION.fullmatch(text) and (found := swept_interval(key, text)):
        low, high, log = found
        if not 0 < high - low < math.inf or (log and low <= 0):
            raise BadInput(f"{key}={text[:80]}: give two finite ends, the lower first, and both above 0 under log.")
        return Interval(low, high, log)
    texts = list(dict.fromkeys(listed_values(key, text)))
    if len(texts) > MOST_JOBS:
        raise BadInput(f"{key}={text[:80]} has more than {MOST_JOBS:,} values. Write it as int(interval(LOW,HIGH)).")
    return Listed(texts, ordered=text.startswith("range(")) if len(texts) > 1 else texts[0]
