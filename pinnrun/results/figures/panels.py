"""What a figure shows, as plain data. `render` draws it, and `preview` keeps it for summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.colours import cut_like, error_range, shown_range

# Beyond this, the products that place ticks overflow.
LARGEST = 1e150
# The least and the greatest height of a map, over its width.
PROPORTIONS = (0.2, 3.0)
# A map that is flatter than this gets a row of its own. A panel that fills a row is enlarged this much.
WIDE, ALONE = 0.3, 2.2


@dataclass(frozen=True, eq=False)
class Series:
    """`style` is one of plotting.STYLES. `color` is a place in the palette, a share of a ramp (a float) or a name."""

    x: Array
    y: Array
    label: str = ""
    style: str = "line"
    color: int | float | str = 0


@dataclass(frozen=True, eq=False)
class Image:
    """`values` is [across, up], with NaN where there is nothing. An `error` runs from zero, in colours of its own.

    With `tints`, each value is the number of its tint. Values may be wrong by `noise`. `beyond` has the least and the
    largest value, each where it lies outside the `limits`. `shade` darkens each pixel by a factor. `stencil` tells,
    on a finer grid, where the domain is.
    """

    values: Array
    error: bool = False
    log: bool = False
    limits: tuple[float, float] | None = None
    bar: bool = True
    tints: Sequence[str] = ()
    noise: float = 0.0
    beyond: tuple[float | None, float | None] = (None, None)
    shade: Array | None = None
    stencil: Array | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    """Curves, over an image if there is one.

    `edges` are marked along x, `to_scale` keeps shapes true, and `y_names` label y = 0, 1, 2 and so on. `notes` are
    words at their x and y. A panel that is not `framed` has no axes.
    """

    title: str
    x_label: str
    y_label: str = ""
    series: Sequence[Series] = ()
    image: Image | None = None
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_x: bool = False
    log_y: bool = False
    to_scale: bool = False
    edges: Sequence[float] = ()
    x_ticks: Sequence[float] = ()
    y_names: Sequence[str] = ()
    notes: Sequence[tuple[float, float, str]] = ()
    framed: bool = True
    enlarged: float = 1.0


@dataclass(frozen=True, eq=False)
class FigureSpec:
    """One picture file. It has panels, whose text is drawn as it is, or else `formulas` in mathtext."""

    rows: Sequence[Sequence[Panel | None]]
    formulas: Sequence[str] = ()
    zoom: float = 1.0


def proportion(panel: Panel) -> float | None:
    """Height over width, for a shape. A very slender domain is stretched, or nothing in it could be seen."""
    if panel.to_scale and panel.x_range and panel.y_range:
        return float(
            np.clip(np.ptp(panel.y_range) / np.ptp(panel.x_range), PROPORTIONS[0] / panel.enlarged, PROPORTIONS[1])
        )
    return None


def is_wide(panel: Panel) -> bool:
    return (proportion(panel) or 1) < WIDE


def stacked(rows: Sequence[Sequence[Panel | None]]) -> list[Sequence[Panel | None]]:
    """Maps that are all wide stand one above another, across the page, since side by side they would be slivers."""
    panels = [panel for row in rows for panel in row if panel]
    if {is_wide(panel) for panel in panels if panel.to_scale} != {True}:
        return list(rows)
    return [[replace(each, enlarged=ALONE, image=each.image and replace(each.image, bar=True))] for each in panels]


def broken_line(lines: Sequence[Array]) -> tuple[Array, Array]:
    """The x and y of polylines [count, 2] as one line, with NaN where the pen lifts."""
    joined = np.vstack([np.empty((0, 2)), *(np.vstack([line, [np.nan, np.nan]]) for line in lines)])
    return joined[:, 0], joined[:, 1]


def span(arrays: Sequence[Array], log: bool = False) -> tuple[float, float]:
    """A range that holds the finite values and is never empty."""
    values = np.concatenate([np.ravel(array) for array in arrays]) if len(arrays) else np.empty(0)
    values = values[(np.abs(values) < LARGEST) & ((values > 1 / LARGEST) if log else True)]
    if not len(values):
        return (0.1, 1.0) if log else (0.0, 1.0)
    low, high = float(values.min()), float(values.max())
    if log:
        return (low, high) if high > 10 * low else (np.sqrt(low * high / 10), np.sqrt(low * high * 10))
    size = max(abs(low), abs(high))
    if high - low > max(1e-12 * size, 1e-150):
        return low, high
    margin = 0.01 * size if size > 1e-140 else 1.0
    return low - margin, high + margin


def on_one_scale(images: Sequence[Image], also: Sequence[Array] = ()) -> list[Image]:
    """With the `limits` that suit them all, and hold the values in `also`."""
    log, error = images[0].log, images[0].error
    tables = [drawable(image.values, log) for image in images]
    drawn = [(image, values) for image, values in zip(images, tables, strict=True) if np.isfinite(values).any()]
    ranges = [error_range(each, log) if error or log else shown_range(each, image.noise) for image, each in drawn]
    if not (error or log):
        ranges = [cut_like(drawn[0][1], ranges[0], each, own) for (_, each), own in zip(drawn, ranges, strict=True)]
    (low, high), (least, most) = span([np.array(ranges), *also], log), span([*tables, *also], log)
    low = 0.0 if error and not log else low
    # An error is drawn for its large values, so its small ones need no mention.
    beyond = (least if least < low and not (error or log) else None, most if most > high else None)
    return [replace(image, limits=(low, high), beyond=beyond) for image in images]


def drawable(values: Array, log: bool) -> Array:
    values = np.asarray(values, float)
    return np.where((np.abs(values) < LARGEST) & ((values > 0) | (not log)), values, np.nan)


def shared(panels: Sequence[Panel], one_bar: bool = True, also: Sequence[Array] = ()) -> list[Panel]:
    """The panels on one scale: of colour for images, with a bar beside the last, and of y for curves.

    The scale holds the values in `also` too.
    """
    images = [panel.image for panel in panels if panel.image]
    if not images:
        heights = [*(series.y for panel in panels for series in panel.series), *also]
        limits = span(heights, any(panel.log_y for panel in panels))
        return [replace(panel, y_range=padded(limits, panel.log_y)) for panel in panels]
    scaled = iter(on_one_scale(images, also))
    return [
        replace(panel, image=replace(next(scaled), bar=not one_bar or panel.image is images[-1]))
        if panel.image
        else panel
        for panel in panels
    ]


def padded(limits: tuple[float, float], log: bool) -> tuple[float, float]:
    low, high = limits
    if log:
        return low / (high / low) ** 0.05, high * (high / low) ** 0.05
    return low - 0.05 * (high - low), high + 0.05 * (high - low)


def in_rows(panels: Sequence[Panel], across: int) -> list[Sequence[Panel]]:
    return [panels[start : start + across] for start in range(0, len(panels), across)]


def packed(groups: Sequence[Sequence[Panel]]) -> list[Sequence[Panel]]:
    """A row for each group of several panels. Those that are alone stand two to a row."""
    return [*(each for each in groups if len(each) > 1), *in_rows([each[0] for each in groups if len(each) == 1], 2)]


def with_margin(panel: Panel) -> Panel:
    """Points on the boundary would be hidden by the frame."""
    x_range, y_range = (limits and padded(limits, False) for limits in (panel.x_range, panel.y_range))
    return replace(panel, x_range=x_range, y_range=y_range)
