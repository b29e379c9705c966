"""Draws a sheet of panels.

Every box is placed by arithmetic, in inches, and drawn straight on the renderer. Building Matplotlib's Axes and
their ticks would take most of a small run's time.
"""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.colors import ListedColormap

from pinnrun.arrays import Array
from pinnrun.results.figures.canvas import Area, Canvas, Style
from pinnrun.results.figures.panels import Image, Panel, Series, Sheet, colour_limits, padded, span
from pinnrun.results.figures.ticks import Ticks, ticks

DPI = 100
CURVES = (3.7, 2.2)
MAP = (2.9, 2.2)
ABOVE, BELOW, BAR, FORMULA, LETTER, LINE, TICK = 0.32, 0.5, 0.13, 0.6, 0.075, 0.17, 0.045
LONGEST_LABEL = 26
MOST_LABELS = 12
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#999933", "#666666")
STYLES = {
    "line": Style(1.6),
    "thin": Style(0.9),
    "thick": Style(2.6),
    "dashed": Style(1.2, dashes=(4.5, 3.5)),
    "marked": Style(1.4, mark=5),
    "blots": Style(mark=10),
    "discs": Style(mark=6),
    "dots": Style(mark=2.4),
    "specks": Style(mark=1.6),
    "rings": Style(mark=4, hollow=True),
}
FRAME, EDGE = Style(0.7), Style(0.9, dashes=(2, 2))


def render(sheet: Sheet) -> PIL.Image.Image:
    with matplotlib.rc_context({"text.hinting": "no_hinting"}), warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return _lay_out(sheet).picture()


def save(sheet: Sheet, path: Path) -> Path:
    render(sheet).save(path, "png", compress_level=1)
    return path


class _Box:
    """A panel with its ticks, and the room that it needs."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.title = panel, [panel.title]
        self.width, self.height = _size(panel)
        across, up = [series.x for series in panel.series], [series.y for series in panel.series]
        x_range = panel.x_range or padded(span(across, panel.log_x), panel.log_x)
        y_range = panel.y_range or padded(span(up, panel.log_y), panel.log_y)
        self.x = ticks(x_range, panel.log_x, self.width / 0.55, panel.x_ticks)
        self.y = ticks(y_range, panel.log_y, self.height / 0.32)
        if names := [_short(name, 36) for name in panel.y_names]:
            self.y = Ticks((len(names) - 0.4, -0.6), range(len(names)), names)
        self.left = _text_width(self.y.labels) + (0.42 if panel.y_label else 0.22)
        self.right, self.bar = 0.15, None
        if panel.image and panel.image.bar:
            self.bar = ticks(panel.image.limits or colour_limits([panel.image]), panel.image.log, self.height / 0.32)
            self.right = 0.1 + BAR + 0.15 + _text_width(self.bar.labels)
        self.legend_at = self.right - 0.1
        self.labelled = [series for series in panel.series if series.label][:MOST_LABELS]
        if self.labelled:
            self.right += 0.4 + _text_width([_short(series.label, LONGEST_LABEL) for series in self.labelled])


def _size(panel: Panel) -> tuple[float, float]:
    if panel.to_scale and panel.x_range and panel.y_range:
        # A very slender domain is stretched, or nothing in it could be seen.
        ratio = float(np.clip(np.ptp(panel.y_range) / np.ptp(panel.x_range), 0.2, 3))
        width = min(MAP[0] * 1.15, MAP[1] * 1.1 / ratio)
        return width, width * ratio
    if panel.y_names:
        return CURVES[0], 0.5 + 0.25 * len(panel.y_names)
    return MAP if panel.image else CURVES


def _text_width(labels: Sequence[str]) -> float:
    return LETTER * max(map(len, labels), default=0)


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _lay_out(sheet: Sheet) -> Canvas:
    boxes = {(r, c): _Box(panel) for r, row in enumerate(sheet.rows) for c, panel in enumerate(row) if panel}
    across = max(map(len, sheet.rows), default=0)
    columns = [[box for (_, c), box in boxes.items() if c == at] for at in range(across)]
    lefts = [max((box.left for box in column), default=0) for column in columns]
    bodies = [max((max(box.width + box.right, 2.2) for box in column), default=0) for column in columns]
    rows = [[box for (r, _), box in boxes.items() if r == at] for at in range(len(sheet.rows))]
    for (_, c), box in boxes.items():
        letters = int(bodies[c] / 0.076)
        parts = box.panel.title.split("\n")
        box.title = [line for part in parts for line in textwrap.wrap(part, letters, max_lines=2, placeholder="…")]
    heads = [ABOVE + LINE * (max((len(box.title) for box in row), default=1) - 1) for row in rows]
    heights = [max((max(box.height, LINE * len(box.labelled)) for box in row), default=0) + BELOW for row in rows]
    top = FORMULA * len(sheet.formulas) + 0.05
    width, height = (sum(lefts) + sum(bodies) or 9) + 0.15, top + sum(heads) + sum(heights)
    canvas = Canvas(width, height, DPI * sheet.zoom)
    for number, formula in enumerate(sheet.formulas):
        size = min(15, 15 * (width - 0.3) / canvas.measure(f"${formula}$", 15, math=True))
        canvas.write(f"${formula}$", 0.15, height - FORMULA * (number + 0.65), size, math=True)
    for (r, c), box in boxes.items():
        x = sum(lefts[: c + 1]) + sum(bodies[:c])
        y = height - top - sum(heads[: r + 1]) - sum(heights[:r]) - box.height
        _draw(canvas, box, (x, y, box.width, box.height))
    return canvas


def _draw(canvas: Canvas, box: _Box, area: Area) -> None:
    panel, (left, bottom, width, height) = box.panel, area
    if panel.image:
        canvas.fill(_pixels(panel.image), area)
    for series in panel.series:
        x, y = left + width * box.x.shares(series.x), bottom + height * box.y.shares(series.y)
        canvas.stroke(x, y, STYLES[series.style], _colour(series), area)
    edges = left + width * box.x.shares(panel.edges)
    canvas.stroke(*_bars(edges, bottom, bottom + height), EDGE, "0.6", area)
    _draw_frame(canvas, area, box.y, side=-1)
    along = left + width * box.x.marks
    canvas.stroke(*_bars(along, bottom, bottom - TICK), FRAME, "black")
    for position, label in zip(along, box.x.labels, strict=True):
        canvas.write(label, position, bottom - 0.19, share=0.5)
    canvas.write(_short(panel.x_label, 48), left + width / 2, bottom - 0.39, share=0.5)
    aside = left - _text_width(box.y.labels) - 0.2
    canvas.write(_short(panel.y_label, 30), aside, bottom + height / 2, share=0.5, upward=True)
    for number, line in enumerate(reversed(box.title)):
        canvas.write(line, left, bottom + height + 0.08 + LINE * number, size=10)
    if box.bar and panel.image:
        bar = (left + width + 0.1, bottom, BAR, height)
        canvas.fill(_colours(panel.image, np.linspace(0, 1, 256)[None]), bar)
        _draw_frame(canvas, bar, box.bar, side=1)
    for number, series in enumerate(box.labelled):
        start, level = left + width + box.legend_at + 0.05, bottom + height - LINE * (number + 0.5)
        style = STYLES[series.style]
        canvas.stroke([start, start + 0.22], [level, level], Style(style.width, style.dashes), _colour(series))
        mark = Style(mark=style.mark and max(style.mark, 4), hollow=style.hollow)
        canvas.stroke([start + 0.11], [level], mark, _colour(series))
        canvas.write(_short(series.label, LONGEST_LABEL), start + 0.29, level - 0.045)


def _draw_frame(canvas: Canvas, area: Area, scale: Ticks, side: int) -> None:
    """A rectangle with a scale on its left (-1) or its right (1)."""
    left, bottom, width, height = area
    canvas.stroke(left + width * np.array([0, 1, 1, 0, 0]), bottom + height * np.array([0, 0, 1, 1, 0]), FRAME, "black")
    edge, levels = left + width * (side > 0), bottom + height * scale.marks
    canvas.stroke(*_bars(levels, edge, edge + side * TICK)[::-1], FRAME, "black")
    for level, label in zip(levels, scale.labels, strict=True):
        canvas.write(label, edge + side * 2 * TICK, level - 0.045, share=side < 0)


def _bars(places: Array, start: float, end: float) -> tuple[Array, Array]:
    """Parallel strokes, as one broken line."""
    return np.repeat(places, 3), np.tile([start, end, np.nan], len(places))


def _colour(series: Series) -> Any:
    if isinstance(series.color, int):
        return PALETTE[series.color % len(PALETTE)]
    if isinstance(series.color, float):
        return matplotlib.colormaps["viridis"](0.88 * series.color)
    return series.color


def _colours(image: Image, shares: Array) -> Any:
    named = matplotlib.colormaps["magma" if image.error else "viridis"]
    return (ListedColormap(list(image.tints)) if image.tints else named)(shares, bytes=True)


def _pixels(image: Image) -> Array:
    if image.tints:
        return _colours(image, (image.values % len(image.tints) + 0.5) / len(image.tints))
    limits = image.limits or colour_limits([image])
    values = np.clip(image.values.astype(float), *limits)
    (low, high), values = (np.log10(limits), np.log10(values)) if image.log else (limits, values)
    return _colours(image, (values - low) / (high - low))
