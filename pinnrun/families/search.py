"""Finds the members that a family serves worst, and so those to solve next."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.families.response import Response
from pinnrun.problem.ranges import Ranges

_CANDIDATES = 1024
# The worst so many are each shaken so many times, by these shares of the ranges in turn.
_LEADERS, _SHAKES, _REACHES = 16, 16, (0.08, 0.02)
# Designs this near, in unit coordinates, are the same one.
_SAME = 1e-4


class Search:
    """Over the corners, the faces and the inside of the ranges. Each of the `responses` counts over its `aims` entry."""

    def __init__(
        self, ranges: Ranges, solved: Array, responses: Mapping[str, Response], aims: Mapping[str, float]
    ) -> None:
        self._ranges, self._solved, self._responses, self._aims = ranges, solved, responses, aims
        random, unit = np.random.default_rng(len(solved)), ranges.unit(solved)
        neighbours = cdist(unit, unit).argsort(axis=1)[:, 1:3]
        between = (unit[:, None] + unit[neighbours]).reshape(-1, len(ranges)) / 2
        self.designs = np.vstack(
            [ranges.corners(), ranges.spread(_CANDIDATES, len(solved), 0.15), ranges.designs(between)]
        )
        self._found = self._errors(self.designs)
        for reach in _REACHES:
            leaders = ranges.unit(self.designs[np.argsort(-self._excess(0).max(axis=0))[:_LEADERS]]).repeat(_SHAKES, 0)
            shaken = ranges.designs((leaders + reach * random.standard_normal(leaders.shape)).clip(0, 1))
            self.designs, self._found = (
                np.vstack([self.designs, shaken]),
                np.dstack([self._found, self._errors(shaken)]),
            )

    @property
    def worst(self) -> dict[str, float]:
        """Each quantity's largest expected error, over its size."""
        return dict(zip(self._responses, map(float, self._found[:, 0].max(axis=1)), strict=True))

    def neediest(self, count: int, whole: bool = False) -> list[Array]:
        """Where a member would remove the most error or, if `whole`, where most is expected. Each spares its neighbours."""
        scores, chosen = np.nan_to_num(self._excess(0 if whole else 1), posinf=1e30), []
        unit, responses = self._ranges.unit(self.designs), list(self._responses.values())
        fresh = cdist(unit, self._ranges.unit(self._solved)).min(axis=1) > _SAME
        gaps = np.array([each.distances(self.designs, self._solved).min(axis=1) for each in responses])
        for _ in range(count):
            best = int(np.where(fresh, scores.max(axis=0), -1).argmax())
            chosen.append(self.designs[best])
            near = np.array([each.distances(self.designs, chosen[-1][None])[:, 0] for each in responses])
            scores = scores * np.minimum(near / np.maximum(2 * gaps[:, [best]], 1e-300), 1) ** 2
            fresh &= np.linalg.norm(unit - unit[best], axis=1) > _SAME
        return chosen

    def loneliest(self, count: int, taken: Sequence[Array]) -> list[Array]:
        """Those farthest from any member, whatever the interpolation makes of them: it may have missed something."""
        unit, chosen = self._ranges.unit(self.designs), []
        gaps = cdist(unit, self._ranges.unit(np.vstack([self._solved, *taken]))).min(axis=1)
        for _ in range(count):
            chosen.append(self.designs[best := gaps.argmax()])
            gaps = np.minimum(gaps, np.linalg.norm(unit - unit[best], axis=1))
        return chosen

    def _errors(self, designs: Array) -> Array:
        """[responses, whole or removable, designs]"""
        return np.array([each.relative_error(designs) for each in self._responses.values()])

    def _excess(self, kind: int) -> Array:
        return self._found[:, kind] / np.array([[self._aims[name]] for name in self._responses])
