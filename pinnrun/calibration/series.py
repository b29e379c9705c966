"""The orders in which readings neighbour each other: in time, along a line, or along a path through space."""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Readings


@dataclass(frozen=True, eq=False)
class Series:
    """Readings in `order`, series after series. Each is `gaps` from the last, which is infinite at a start."""

    order: Array
    gaps: Array

    @classmethod
    def along(cls, rows: Array, position: Array, *labels: Array) -> "Series":
        """A series for each set of labels, sorted by position."""
        group = numbered(np.zeros(len(rows)), *labels)
        order = np.lexsort((position, group))
        starts = np.diff(group[order], prepend=-1) != 0
        return cls(rows[order], np.where(starts, np.inf, np.diff(position[order], prepend=0.0)))

    @property
    def group(self) -> Array:
        return np.cumsum(np.isinf(self.gaps)) - 1

    @property
    def mean_count(self) -> float:
        return len(self.order) / np.isinf(self.gaps).sum()


def numbered(*keys: Array) -> Array:
    """[n]: the same number, from 0 up, for the entries that agree in every key."""
    order = np.lexsort(keys[::-1])
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    numbers = np.zeros(len(order), int)
    numbers[order[1:]] = np.cumsum(changes)
    return numbers


def lines(readings: Readings, rows: Array, axis: int) -> Series:
    """Readings of a column that differ only in one coordinate. Along time, each series is a sensor's."""
    points = readings.points[rows]
    return Series.along(rows, points[:, axis], readings.column[rows], *np.delete(points, axis, axis=1).T)


def series_of(readings: Readings, rows: Array) -> list[Series]:
    """Each order along which errors may be alike. The first is that of the sensors, if there are any."""
    points, column, time = readings.points[rows], readings.column[rows], readings.time_axis
    axes = sorted(np.flatnonzero(np.ptp(points, axis=0) > 0).tolist(), key=lambda axis: axis != time)
    found = [each for axis in axes if (each := lines(readings, rows, axis)).mean_count >= 2]
    space = [axis for axis in axes if axis != time]
    if len(axes) > 1 and not found:
        found.append(Series.along(rows, _path(points[:, axes]), column))
    elif len(space) > 1 and len(found) < len(axes):
        found.append(Series.along(rows, _path(points[:, space]), column, *([] if time is None else [points[:, time]])))
    if time in axes and (space or np.ptp(column)):
        found.append(Series.along(rows, points[:, time]))
    if np.ptp(column):
        found.append(Series.along(rows, np.zeros(len(rows)), *points.T))
    return [each for each in found if each.mean_count >= 2] or [Series.along(rows, readings.row[rows], column)]


def _path(points: Array) -> Array:
    """[n]: the distance to each point along a path that finishes one neighbourhood before the next."""
    from scipy.spatial import KDTree

    place = numbered(*points.T)
    places = points[np.unique(place, return_index=True)[1]]
    order = KDTree(places, leafsize=1).indices
    distance = np.zeros(len(places))
    distance[order[1:]] = np.cumsum(np.linalg.norm(np.diff(places[order], axis=0), axis=1))
    return distance[place]
