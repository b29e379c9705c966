"""A run's time, and when its limit or a signal cancels the work in hand."""

import time
from collections.abc import Sequence

# After max_seconds the verdict has this share of it and these seconds more. So, after that, have scores and figures.
SHARE, GRACE = 0.1, 4.0
# After a signal, a step may go on this long. A longer one is dropped, and taken again on resuming.
PATIENCE = 2.0

TRAINING, VERDICT, REPORT = range(3)


class Clock:
    """`seconds` were spent before, and of those `inherited` in a finished run that this one goes on from."""

    def __init__(self, limit: float | None, seconds: float = 0.0, inherited: float = 0.0) -> None:
        self.inherited, self._limit, self._started = inherited, limit, time.monotonic() - seconds
        # A run that is resumed past its limit still gets its verdict.
        self._end = max(inherited + (limit or 0.0), seconds)
        self.signals: Sequence[int] = ()
        self._signalled_at: float | None = None
        self.interrupted = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def share(self) -> float:
        """Of the limit, which has passed."""
        return (self.seconds - self.inherited) / self._limit if self._limit else 0.0

    def is_up(self, stage: int) -> bool:
        return self._limit is not None and self.seconds >= self._end + stage * (SHARE * self._limit + GRACE)

    def cancels(self, stage: int) -> bool:
        """Whether to drop work of this stage. `interrupted` tells afterwards whether that was for a signal."""
        if self.signals:
            self._signalled_at = self._signalled_at or self.seconds
            self.interrupted = self.seconds >= self._signalled_at + PATIENCE
        return self.interrupted or self.is_up(stage)
