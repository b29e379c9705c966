"""Triangles as pixels, with the nearest in front."""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array


@dataclass(frozen=True, eq=False)
class Raster:
    """For the pixels [across, up] that are `covered`: the `triangle` of each, and the `weights` of its `corners`."""

    covered: Array
    triangle: Array
    corners: Array
    weights: Array

    def image(self, values: Array) -> Array:
        """From a value for each covered pixel, with NaN for the others."""
        image = np.full(self.covered.shape, np.nan)
        image[self.covered] = values
        return image

    def blended(self, at_nodes: Array) -> Array:
        return np.einsum("pc,pc...->p...", self.weights, at_nodes[self.corners])


def rasterised(places: Array, nearness: Array, triangles: Array, shape: tuple[int, int]) -> Raster:
    """`places` [nodes, 2] are in pixels, and within the picture."""
    corners = places[triangles]
    sides = corners[:, 1:] - corners[:, :1]
    shown = np.flatnonzero(np.abs(np.linalg.det(sides)) > 1e-9)
    # A pixel's weights are linear in its place: slopes @ (place - first corner) + (1, 0, 0).
    slopes = np.linalg.inv(sides[shown]) @ np.array([[-1, 1, 0], [-1, 0, 1]])
    offsets = [1, 0, 0] - np.einsum("ta,tac->tc", corners[shown, 0], slopes)
    owner, up = _whole_numbers(corners[shown, :, 1].min(axis=1), corners[shown, :, 1].max(axis=1))
    # Along a row of pixels, each weight is positive on one side of some place.
    rising, start = slopes[owner, 0], offsets[owner] + up[:, None] * slopes[owner, 1]
    with np.errstate(all="ignore"):
        zero = -(start + 1e-9) / rising
    first, last = np.where(rising > 0, zero, -np.inf).max(axis=1), np.where(rising < 0, zero, np.inf).min(axis=1)
    row, across = _whole_numbers(first.clip(0, shape[0]), last.clip(-1, shape[0] - 1))
    weights, triangle = start[row] + across[:, None] * rising[row], shown[owner[row]]
    pixel, near = across * shape[1] + up[row], (weights * nearness[triangles[triangle]]).sum(axis=1)
    nearest, winner = np.full(shape[0] * shape[1], -np.inf), np.full(shape[0] * shape[1], -1)
    np.maximum.at(nearest, pixel, near)
    front = np.flatnonzero(near == nearest[pixel])
    winner[pixel[front]] = front
    chosen = winner[winner >= 0]
    return Raster((winner >= 0).reshape(shape), triangle[chosen], triangles[triangle[chosen]], weights[chosen])


def _whole_numbers(low: Array, high: Array) -> tuple[Array, Array]:
    """All those within each range, after the index of their range."""
    first = np.ceil(low - 1e-9).astype(int)
    counts = (np.floor(high + 1e-9).astype(int) - first + 1).clip(min=0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, first[owner] + np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
