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
_RIVALS, _NEGLIGIBLE = 800, 1e-4


class Search:
    """Over the corners, faces and inside of the ranges. Each of the `responses` counts over its `aims` entry."""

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
        self._found, self._unshaken = self._errors(self.designs), len(self.designs)
        for reach in _REACHES:
            leaders = ranges.unit(self.designs[np.argsort(-self._excess(0).max(axis=0))[:_LEADERS]]).repeat(_SHAKES, 0)
            shaken = ranges.designs((leaders + reach * random.standard_normal(leaders.shape)).clip(0, 1))
            self.designs, self._found = (
                np.vstack([self.designs, shaken]),
                np.concatenate([self._found, self._errors(shaken)], axis=-1),
            )

    @property
    def worst(self) -> dict[str, float]:
        """Each quantity's largest expected error, over its size."""
        largest = np.linalg.norm(self._found[:, 0], axis=1).max(axis=1)
        return {
            name: float(np.hypot(most, each.cut))
            for (name, each), most in zip(self._responses.items(), largest, strict=True)
        }

    def neediest(self, count: int, whole: bool = False) -> list[Array]:
        """Where a member would remove the most error or, if `whole`, where most is expected.

        Each takes from the others what it would explain of their errors, as a pivot of Cholesky's method does.
        """
        scores, unit = np.nan_to_num(self._excess(0 if whole else 1), posinf=1e30) ** 2, self._ranges.unit(self.designs)
        order = np.argsort(-scores.sum(axis=0), kind="stable")
        order = order[cdist(unit[order], self._ranges.unit(self._solved)).min(axis=1) > _SAME]
        # The shaken ones crowd about a few peaks, and must not take every place.
        rows = np.union1d(order[: _RIVALS // 4], order[order < self._unshaken][:_RIVALS])
        designs, scores, unit, chosen = self.designs[rows], scores[:, rows], unit[rows], []
        matter = scores.max(axis=1) > _NEGLIGIBLE * scores.max()
        found = (own for each in self._responses.values() for own in each.correlations(designs))
        left = np.array([own for own, kept in zip(found, matter, strict=True) if kept]).reshape(
            -1, len(rows), len(rows)
        )
        scores, fresh, pivots = scores[matter], np.ones(len(rows), bool), np.zeros((len(left), len(rows), 0))
        for _ in range(count):
            shares = (1 - (pivots**2).sum(axis=2)).clip(min=0)
            best = int(np.where(fresh, (scores * shares).sum(axis=0), -1).argmax())
            chosen += [designs[best]] * bool(fresh[best])
            column = left[:, best] - np.einsum("pdk,pk->pd", pivots, pivots[:, best])
            column = np.clip(column / np.sqrt(shares[:, [best]] + _NEGLIGIBLE), -np.sqrt(shares), np.sqrt(shares))
            pivots = np.dstack([pivots, column])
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
        """[responses, whole or removable, parts, designs]"""
        return np.array([each.relative_errors(designs) for each in self._responses.values()])

    def _excess(self, kind: int) -> Array:
        """[parts of all responses, designs]"""
        return np.vstack(
            [each[kind] / self._aims[name] for name, each in zip(self._responses, self._found, strict=True)]
        )
