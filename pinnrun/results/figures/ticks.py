"""A few round ticks, each labelled in full: no offset or factor is left in a corner to be overlooked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from pinnrun.arrays import Array


@dataclass(frozen=True)
class Ticks:
    """On a logarithmic axis, `limits` and `positions` are exponents of ten."""

    limits: tuple[float, float]
    positions: Sequence[float]
    labels: Sequence[str]
    log: bool = False

    @property
    def marks(self) -> Array:
        """How far along the axis each tick lies."""
        return (np.asarray(self.positions, float) - self.limits[0]) / (self.limits[1] - self.limits[0])

    def shares(self, values: Array | Sequence[float]) -> Array:
        """How far along the axis each value lies. NaN for one that has no place on it."""
        numbers = np.asarray(values, float)
        numbers = np.where((np.abs(numbers) < 1e150) & ((numbers > 0) | (not self.log)), numbers, np.nan)
        numbers = np.log10(numbers) if self.log else numbers
        return np.clip((numbers - self.limits[0]) / (self.limits[1] - self.limits[0]), -1e3, 1e3)


def ticks(limits: tuple[float, float], log: bool, most: float, wanted: Sequence[float] = ()) -> Ticks:
    """At most `most` intervals between the limits. The `wanted` ticks are taken if their labels have room."""
    low, high = (float(np.log10(limits[0])), float(np.log10(limits[1]))) if log else limits
    intervals = max(2, int(most))
    positions = np.log10(wanted) if log else np.asarray(wanted)
    if len(wanted) > 1 and np.diff(positions).min() > 0.6 * (high - low) / intervals:
        return Ticks((low, high), list(positions), [f"{value:.4g}" for value in wanted], log)
    if log and high - low < 2:
        digits = (1, 2, 5) if 3 * (high - low) < intervals else (1, 3)
        rounds = [digit * 10.0**power for power in range(int(low) - 1, int(high) + 1) for digit in digits]
        values = [value for value in rounds if low <= np.log10(value) <= high]
        return Ticks((low, high), list(np.log10(values)), [_written(value, 1) for value in values], log)
    found = np.asarray(
        MaxNLocator(intervals, steps=[1, 2, 3, 4, 5, 10] if log else [1, 2, 5, 10], integer=log).tick_values(low, high)
    )
    step = found[1] - found[0]
    found = found[(found >= low - 1e-6 * step) & (found <= high + 1e-6 * step)]
    found[np.abs(found) < 1e-6 * step] = 0
    if log:
        return Ticks((low, high), list(found), [_written(10.0**power, 1) for power in found], log)
    size = max(abs(low), abs(high))
    labels = [_written(value, int(np.log10(size / step)) + 2, size) for value in found]
    if max(map(len, labels), default=0) > 8 and len(found) > 3:
        found, labels = found[::2], labels[::2]
    return Ticks((low, high), list(found), labels)


def _written(value: float, digits: int, size: float | None = None) -> str:
    """`size`, the largest value on the axis, chooses one notation for all its ticks."""
    if value == 0 or 5e-3 < (size or value) < 1e5:
        return np.format_float_positional(value, digits, fractional=False, trim="-")
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(power)}"
