"""Whether refinement still gains."""

import math
from dataclasses import dataclass

# Until waves or a layer are resolved there is little gain. It is still a tenth before the weights grow fourfold.
_GAIN, _GROWTH = 0.9, 4


@dataclass
class Progress:
    """The `least` that a measure of error has been, and the `weights` of the level that brought it there."""

    least: float = math.inf
    weights: int = 0

    def goes_on(self, error: float, weights: int) -> bool:
        """With one more level taken in."""
        if error < _GAIN * self.least:
            self.least, self.weights = error, weights
        return weights < _GROWTH * self.weights
