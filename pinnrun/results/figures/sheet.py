"""Draws a sheet of panels.

Every box is placed by arithmetic, in inches, and every tick is given. Matplotlib's layout passes and automatic
placing would otherwise take most of a small run's time.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from pinnrun.results.figures.panels import Image, Panel, Series, Sheet, colour_limits, padded, span
from pinnrun.results.figures.ticks import Ticks, ticks

DPI = 100
CURVES = (3.7, 2.2)
MAP = (2.9, 2.2)
ABOVE, BELOW, BAR, FORMULA, LETTER = 0.32, 0.5, 0.13, 0.6, 0.075
LONGEST_LABEL = 26
MOST_LABELS = 12
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#999933", "#666666")
STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "thin": {"linewidth": 0.8},
    "thick": {"linewidth": 2.6},
    "squares": {"linestyle": "", "marker": "s", "markersize": 6},
    "dashed": {"linewidth": 1.2, "linestyle": (0, (4, 3))},
    "marked": {"linewidth": 1.4, "marker": "o", "markersize": 4.5},
    "discs": {"linestyle": "", "marker": "o", "markersize": 5},
    "dots": {"linestyle": "", "marker": "o", "markersize": 2.2, "markeredgewidth": 0},
    "specks": {"linestyle": "", "marker": "o", "markersize": 1.6, "markeredgewidth": 0},
    "rings": {"linestyle": "", "marker": "o", "markersize": 4, "markerfacecolor": "none", "markeredgewidth": 0.8},
}
# With parse_math off, a user's $ and backslash are drawn as they are.
SETTINGS: Any = {"text.parse_math": False, "font.size": 9, "text.hinting": "no_hinting", "axes.linewidth": 0.6}


def render(sheet: Sheet) -> PIL.Image.Image:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS)
        # A letter that the font lacks is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = FigureCanvasAgg(_lay_out(sheet))
        canvas.draw()
    return PIL.Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def save(sheet: Sheet, path: Path) -> Path:
    render(sheet).save(path, "png", compress_level=2)
    return path


class _Box:
    """A panel with its ticks, and the room that it needs."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.width, self.height = _size(panel)
        across, up = [series.x for series in panel.series], [series.y for series in panel.series]
        x_range = panel.x_range or padded(span(across, panel.log_x), panel.log_x)
        y_range = panel.y_range or padded(span(up, panel.log_y), panel.log_y)
        self.x = ticks(x_range, panel.log_x, self.width / 0.6, panel.x_ticks)
        self.y = ticks(y_range, panel.log_y, self.height / 0.4)
        if names := [_short(name, 36) for name in panel.y_names]:
            self.y = Ticks((len(names) - 0.4, -0.6), range(len(names)), names)
        self.left = _text_width(self.y.labels) + (0.42 if panel.y_label else 0.22)
        self.right, self.bar = 0.15, None
        if panel.image and panel.image.bar:
            self.bar = ticks(panel.image.limits or colour_limits([panel.image]), panel.image.log, self.height / 0.45)
            self.right = 0.1 + BAR + 0.15 + _text_width(self.bar.labels)
        self.legend_at = self.right - 0.1
        self.labelled = [series for series in panel.series if series.label][:MOST_LABELS]
        if self.labelled:
            self.right += 0.45 + _text_width([_short(series.label, LONGEST_LABEL) for series in self.labelled])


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


def _lay_out(sheet: Sheet) -> Figure:
    boxes = {(r, c): _Box(panel) for r, row in enumerate(sheet.rows) for c, panel in enumerate(row) if panel}
    across = max(map(len, sheet.rows), default=0)
    columns = [[box for (_, c), box in boxes.items() if c == at] for at in range(across)]
    lefts = [max((box.left for box in column), default=0) for column in columns]
    bodies = [max((max(box.width + box.right, 2.0) for box in column), default=0) for column in columns]
    rows = [[box for (r, _), box in boxes.items() if r == at] for at in range(len(sheet.rows))]
    heads = [ABOVE + 0.16 * max((box.panel.title.count("\n") for box in row), default=0) for row in rows]
    heights = [max((max(box.height, 0.17 * len(box.labelled)) for box in row), default=0) + BELOW for row in rows]
    top = FORMULA * len(sheet.formulas) + 0.05
    width, height = (sum(lefts) + sum(bodies) or 8) + 0.15, top + sum(heads) + sum(heights)
    figure = Figure(figsize=(width, height), dpi=DPI * sheet.zoom)
    for number, formula in enumerate(sheet.formulas):
        text = figure.text(0.5, 1 - FORMULA * (number + 0.6) / height, f"${formula}$", parse_math=True, size=15)
        text.set(horizontalalignment="center", verticalalignment="center")
        drawn = text.get_window_extent(FigureCanvasAgg(figure).get_renderer()).width / figure.dpi
        text.set_fontsize(15 * min(1, 0.92 * width / drawn))
    for (r, c), box in boxes.items():
        x = sum(lefts[: c + 1]) + sum(bodies[:c])
        y = height - top - sum(heads[: r + 1]) - sum(heights[:r]) - box.height
        _draw(figure.add_axes((x / width, y / height, box.width / width, box.height / height)), box, bodies[c])
        if box.bar and box.panel.image:
            bar = figure.add_axes(((x + box.width + 0.1) / width, y / height, BAR / width, box.height / height))
            _draw_bar(bar, box.bar, box.panel.image)
    return figure


def _draw(axes: Axes, box: _Box, room: float) -> None:
    panel = box.panel
    axes.set_autoscale_on(False)
    if panel.image:
        _draw_image(axes, panel.image, (*box.x.limits, *box.y.limits))
    lines = {
        series: axes.plot(box.x.place(series.x), box.y.place(series.y), color=_colour(series), **STYLES[series.style])[
            0
        ]
        for series in panel.series
    }
    if len(panel.edges):
        across, up = np.repeat(panel.edges, 3), np.tile([*box.y.limits, np.nan], len(panel.edges))
        axes.plot(across, up, color="0.55", linewidth=0.7, linestyle=(0, (2, 3)))
    axes.set_xticks(box.x.positions, box.x.labels)
    axes.set_yticks(box.y.positions, box.y.labels)
    axes.set(xlim=box.x.limits, ylim=box.y.limits)
    title = "\n".join(_short(line, int(room / 0.078)) for line in panel.title.split("\n"))
    axes.set_title(title, loc="left", y=1.0, size=10)
    axes.set_xlabel(_short(panel.x_label, 48))
    axes.set_ylabel(_short(panel.y_label, 30))
    axes.xaxis.set_label_coords(0.5, -0.28 / box.height)
    axes.yaxis.set_label_coords(-(_text_width(box.y.labels) + 0.14) / box.width, 0.5)
    if box.labelled:
        # The labels are set afterwards: given at once, one that starts with an underscore would be dropped.
        legend = axes.legend(
            [lines[series] for series in box.labelled],
            [" "] * len(box.labelled),
            loc=(1 + box.legend_at / box.width, 1 - (0.165 * len(box.labelled) + 0.05) / box.height),
            frameon=False,
            handlelength=1.6,
            handletextpad=0.5,
            labelspacing=0.3,
            markerscale=1.4,
        )
        for text, series in zip(legend.get_texts(), box.labelled, strict=True):
            text.set_text(_short(series.label, LONGEST_LABEL))


def _colour(series: Series) -> Any:
    if isinstance(series.color, int):
        return PALETTE[series.color % len(PALETTE)]
    if isinstance(series.color, float):
        return matplotlib.colormaps["viridis"](0.88 * series.color)
    return series.color


def _colours(image: Image, shares: Any) -> Any:
    return matplotlib.colormaps["magma" if image.error else "viridis"](shares, bytes=True)


def _draw_image(axes: Axes, image: Image, extent: tuple[float, float, float, float]) -> None:
    if image.tints:
        pixels = ListedColormap(list(image.tints))(
            (image.values.T % len(image.tints) + 0.5) / len(image.tints), bytes=True
        )
    else:
        limits = image.limits or colour_limits([image])
        values = np.clip(image.values.astype(float), *limits)
        (low, high), values = (np.log10(limits), np.log10(values)) if image.log else (limits, values)
        pixels = _colours(image, (values.T - low) / (high - low))
    axes.imshow(pixels, origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def _draw_bar(axes: Axes, scale: Ticks, image: Image) -> None:
    ramp = _colours(image, np.linspace(0, 1, 128)[:, None])
    axes.imshow(ramp, origin="lower", extent=(0, 1, *scale.limits), aspect="auto", interpolation="nearest")
    axes.xaxis.set_visible(False)
    axes.yaxis.tick_right()
    axes.set_yticks(scale.positions, scale.labels)
    axes.set_title("", y=1.0)
    axes.yaxis.set_label_coords(0, 0)
