"""How long a march will take, from how far it has come in how much of `max_seconds`."""

import numpy as np

# A forecast waits for this share of the budget, and for so many seconds.
_LEAST_SHARE, _LEAST_SECONDS = 0.03, 3.0
# Windows that still lengthen make the pace rise. It counts as steady once it rises by less than this factor.
_STEADY = 1.5


class Pace:
    """It only informs the user. No decision reads it, so a run's digits do not depend on the machine's speed."""

    def __init__(self, budget: float | None) -> None:
        self._budget, self._warned = budget, False
        self._seconds: list[float] = []
        self._covered: list[float] = []

    def note(self, share_spent: float, share_covered: float) -> None:
        if self._covered and not 0 < self._covered[-1] <= share_covered:
            self._seconds, self._covered = [], []
        self._seconds.append(share_spent * (self._budget or 0.0))
        self._covered.append(share_covered)

    @property
    def seconds(self) -> float | None:
        """The run's at the end of this pass, at the pace of its later half, if that is steady."""
        if len(self._seconds) < 3 or not 0 < (gained := self._gained(0.5, 1.0)) <= _STEADY * self._gained(0.0, 0.5):
            return None
        return self._seconds[-1] + (1 - self._covered[-1]) * (self._seconds[-1] - self._seconds[0]) / 2 / gained

    def warning(self) -> str | None:
        """Once, as soon as it is clear that the budget will not do."""
        if self._warned or not self._budget or not (needed := self.seconds) or needed < 1.1 * self._budget:
            return None
        if self._seconds[-1] - self._seconds[0] < max(_LEAST_SHARE * self._budget, _LEAST_SECONDS):
            return None
        self._warned = True
        return (
            f"At this pace the end of time takes about {needed:,.0f} s, and max_seconds is {self._budget:g}. "
            f"The run goes on as far as it gets. To finish, resume it with {self.remedy}."
        )

    @property
    def remedy(self) -> str | None:
        """With room for a stricter pass."""
        return (
            None
            if self.seconds is None
            else f"max_seconds={float(f'{2 * max(self.seconds, self._budget or 0):.1e}'):.0f}"
        )

    def _gained(self, start: float, end: float) -> float:
        seconds = self._seconds[0] + np.array([start, end]) * (self._seconds[-1] - self._seconds[0])
        return float(np.ptp(np.interp(seconds, self._seconds, self._covered)))
