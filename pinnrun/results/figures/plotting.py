"""Panels on Matplotlib's figures and axes. Use it through `render`, which sets Matplotlib up."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from pinnrun.arrays import Array
from pinnrun.results.figures.panels import (
    FigureSpec,
    Image,
    Panel,
    Series,
    drawable,
    on_one_scale,
    padded,
    proportion,
    span,
)

DPI = 100
# In inches: the axes of curves and of a map, the room for ticks and titles round them, and a formula's line.
CURVES, MAP, MARGINS, FORMULA = (3.7, 2.2), (2.9, 2.2), (0.75, 0.8), 0.6
LETTER, LINE = 0.075, 0.17
MOST_LABELS, LONGEST_LABEL = 12, 26
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#999933", "#666666")
# A map's colours, and those of values below and above its scale.
COLOURS, ERROR_COLOURS = ("viridis", "#ff7fdf", "#e41a1c"), ("magma", None, "#00c8d7")
DOTS = {"linestyle": "none", "marker": "o", "markeredgewidth": 0}
STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "thin": {"linewidth": 0.9},
    # These are made of short pieces, which would look dashed if each snapped to the pixels.
    "fine": {"linewidth": 0.7, "snap": False, "solid_capstyle": "butt"},
    "grid": {"linewidth": 0.5, "snap": False, "zorder": 1},
    "thick": {"linewidth": 2.6, "solid_capstyle": "round"},
    "dashed": {"linewidth": 1.2, "dashes": (3.7, 2.9)},
    "marked": {"linewidth": 1.4, "marker": "o", "markersize": 4},
    "blots": DOTS | {"markersize": 10},
    "discs": DOTS | {"markersize": 6},
    "dots": DOTS | {"markersize": 2.4},
    "specks": DOTS | {"markersize": 1.6},
    "rings": DOTS | {"markersize": 4, "markeredgewidth": 0.8, "markerfacecolor": "none"},
    "pins": DOTS | {"markersize": 3.6, "markeredgewidth": 0.6, "markerfacecolor": "white"},
    "faint": DOTS | {"markersize": 2.8, "alpha": 0.55},
    "linked": {"linewidth": 0.6, "marker": "o", "markersize": 3},
    "crosses": DOTS | {"marker": "x", "markersize": 7, "markeredgewidth": 1.6},
    "up": DOTS | {"marker": "^", "markersize": 8},
    "down": DOTS | {"marker": "v", "markersize": 8},
    "ticks": DOTS | {"marker": "|", "markersize": 6, "markeredgewidth": 0.6},
    # Its points are an outline, which is filled.
    "area": {"linewidth": 0, "alpha": 0.22},
}


def pictures(frames: Sequence[FigureSpec]) -> Iterator[PIL.Image.Image]:
    figure = build_figure(frames[0])
    canvas = FigureCanvasAgg(figure)
    for number, frame in enumerate(frames):
        if number:
            for axes, panel in zip(figure.axes, (each for row in frame.rows for each in row if each), strict=True):
                for artist in (*axes.images, *axes.lines):
                    artist.remove()
                _plot(axes, _with_limits(panel))
        canvas.draw()
        yield PIL.Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def build_figure(spec: FigureSpec) -> Figure:
    if spec.formulas:
        return _formula_figure(spec.formulas)
    panels = {(r, c): _with_limits(panel) for r, row in enumerate(spec.rows) for c, panel in enumerate(row) if panel}
    # For each cell of the grid: the width and height of its axes, and of what stands round them.
    sizes = np.zeros((len(spec.rows), max(map(len, spec.rows)), 4))
    for cell, panel in panels.items():
        sizes[cell] = *_size(panel), *_margins(panel)
    widths, heights = sizes[..., ::2].max(axis=0), sizes[..., 1::2].max(axis=1)
    figure = Figure((widths.sum(), heights.sum()), DPI * spec.zoom)
    FigureCanvasAgg(figure)
    grid = figure.add_gridspec(*sizes.shape[:2], width_ratios=widths[:, 0] + 0.01, height_ratios=heights[:, 0] + 0.01)
    for cell, panel in panels.items():
        axes = figure.add_subplot(grid[cell])
        _set_scales(axes, panel)
        _add_keys(axes, panel, _plot(axes, panel))
        # The ticks stand further out, and measuring the spines too would take a tenth of the time.
        axes.spines[:].set_in_layout(False)
    ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06, wspace=0, hspace=0).execute(figure)
    # Only now, as the layout leaves too little room round axes of a fixed shape.
    for axes, panel in zip(figure.axes, panels.values(), strict=True):
        axes.set(box_aspect=proportion(panel), anchor="NW")
    return figure


def _with_limits(panel: Panel) -> Panel:
    image = panel.image
    return panel if not image or image.limits or image.tints else replace(panel, image=on_one_scale([image])[0])


def _bar_label(image: Image | None) -> str:
    least, most = image.beyond if image and image.bar else (None, None)
    ends = [f"{words} {end:.3g}" for words, end in (("down to", least), ("up to", most)) if end is not None]
    return re.sub(r"e\+?(-?)0*", r"e\1", ", ".join(ends))


def _formula_figure(formulas: Sequence[str]) -> Figure:
    figure = Figure((9, FORMULA * len(formulas)), DPI)
    for number, formula in enumerate(formulas):
        text = figure.text(0.015, 1 - (number + 0.6) / len(formulas), f"${formula}$", size=15, parse_math=True)
        text.set_fontsize(15 * min(1, 0.97 * figure.bbox.width / text.get_window_extent().width))
    return figure


def _size(panel: Panel) -> tuple[float, float]:
    if ratio := proportion(panel):
        width = min(MAP[0] * 1.15 * panel.enlarged, MAP[1] * 1.1 * panel.enlarged**0.8 / ratio)
        return max(width, 1.4), width * ratio
    return (CURVES[0], 0.5 + 0.25 * len(panel.y_names)) if panel.y_names else MAP if panel.image else CURVES


def _margins(panel: Panel) -> tuple[float, float]:
    labels = [_text(series.label, LONGEST_LABEL) for series in panel.series if series.label][:MOST_LABELS]
    letters = sum(max(map(len, each), default=0) for each in (labels, [_text(name, 36) for name in panel.y_names]))
    beside = 0.7 * bool(panel.image and panel.image.bar) + 0.45 * bool(labels) + LETTER * letters
    beside += LINE * bool(_bar_label(panel.image))
    below = max(LINE * len(labels) - _size(panel)[1], 0)
    return MARGINS[0] + beside, MARGINS[1] + LINE * _title(panel).count("\n") + below


def _text(text: str, most: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _title(panel: Panel) -> str:
    letters = int((_size(panel)[0] + 0.3) / LETTER)
    parts = (_text(part, 200) for part in panel.title.split("\n"))
    return "\n".join(textwrap.fill(part, letters, max_lines=2, placeholder="…") for part in parts)


def _set_scales(axes: Axes, panel: Panel) -> None:
    width, height = _size(panel)
    axes.set_xlabel(_text(panel.x_label, int((width + 0.5) / LETTER)))
    axes.set_ylabel(_text(panel.y_label, int((height + 0.5) / LETTER)))
    if panel.log_x:
        axes.set_xscale("log")
    if panel.log_y:
        axes.set_yscale("log")
    axes.set_xlim(panel.x_range or padded(span([each.x for each in panel.series], panel.log_x), panel.log_x))
    axes.set_ylim(panel.y_range or padded(span([each.y for each in panel.series], panel.log_y), panel.log_y))
    _set_ticks(axes.xaxis, min(width, height / (proportion(panel) or 1e-9)) / 0.55, panel.x_ticks)
    _set_ticks(axes.yaxis, height / (0.55 if panel.to_scale else 0.32))
    if not panel.framed:
        axes.set_axis_off()
    if panel.y_names:
        axes.set_yticks(range(len(panel.y_names)), [_text(name, 36) for name in panel.y_names])
        axes.set_ylim(len(panel.y_names) - 0.4, -0.6)


def _set_ticks(axis: Axis, room: float, wanted: Sequence[float] = ()) -> None:
    """At most `room` intervals. The `wanted` ticks are taken if their labels fit."""
    scaled, count = axis.get_transform().transform, max(2, int(room))
    length = np.ptp(scaled(axis.get_view_interval()))
    if len(wanted) > 1 and np.diff(scaled(np.array(wanted, float))).min() > 0.6 * length / count:
        axis.set_major_locator(FixedLocator(wanted))
    elif axis.get_scale() == "log":
        axis.set_major_locator(LogLocator(subs=(1, 3) if length < 2 else (1,), numticks=count + 1))
    else:
        axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: _tick_label(value, axis))


def _tick_label(value: float, axis: Axis) -> str:
    """In full: Matplotlib's own labels leave an offset or a factor in a corner, where it is overlooked."""
    low, high = sorted(axis.get_view_interval())
    size, step = (value, value) if axis.get_scale() == "log" else (max(-low, high), high - low)
    value = round(float(value), 4 - int(np.log10(step)))
    if value == 0 or 5e-3 < size < 1e5:
        return np.format_float_positional(value + 0.0, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def _plot(axes: Axes, panel: Panel) -> list[Artist]:
    """Returns what was drawn for each series."""
    axes.set_title(_title(panel))
    if panel.image:
        _plot_image(axes, panel.image)
    drawn: list[Artist] = []
    for series in panel.series:
        x, y = drawable(series.x, panel.log_x), drawable(series.y, panel.log_y)
        draw = axes.fill if series.style == "area" else axes.plot
        drawn += draw(x, y, color=_colour(series), in_layout=False, **STYLES[series.style])
    for x_at, y_at, words in panel.notes:
        axes.text(x_at, y_at, _text(words, LONGEST_LABEL), ha="center", va="center", color="0.3", in_layout=False)
    for edge in panel.edges:
        axes.axvline(edge, color="0.6", linewidth=0.9, dashes=(2, 2), in_layout=False)
    return drawn


def _plot_image(axes: Axes, image: Image) -> None:
    colours: Colormap
    if image.tints:
        values, colours = image.values % len(image.tints), ListedColormap(image.tints)
        norm = Normalize(-0.5, len(image.tints) - 0.5)
    else:
        assert image.limits is not None
        (low, high), (least, most) = image.limits, image.beyond
        values = np.clip(image.values.astype(float), low if least is None else least, high if most is None else most)
        norm = (LogNorm if image.log else Normalize)(low, high)
        name, under, over = ERROR_COLOURS if image.error else COLOURS
        colours = matplotlib.colormaps[name].with_extremes(
            under=None if least is None else under, over=None if most is None else over
        )
    extent = (*_pixel_edges(*axes.get_xlim(), len(values)), *_pixel_edges(*axes.get_ylim(), len(values.T)))
    values = values if image.stencil is None else _spilled(values)
    axes.imshow(values.T, colours, norm, aspect="auto", interpolation="nearest", origin="lower", extent=extent)
    if image.stencil is not None:
        _cover(axes, 1, ~image.stencil, (*axes.get_xlim(), *axes.get_ylim()))
    if image.shade is not None:
        _cover(axes, 0, np.nan_to_num(1 - image.shade), extent)


def _spilled(values: Array) -> Array:
    """Each empty pixel beside a full one takes its value, so that the colours reach up to a wall between the two."""
    from scipy.ndimage import distance_transform_edt

    if np.isnan(values).all():
        return values
    distance, nearest = distance_transform_edt(np.isnan(values), return_indices=True)
    return np.where(distance < 1.5, values[tuple(nearest)], np.nan)


def _cover(axes: Axes, brightness: int, opacity: Array, extent: tuple[float, float, float, float]) -> None:
    """A veil of black or white over the image. The white one hides lines of the style `grid` too."""
    veil = np.full((*opacity.T.shape, 4), 255 * brightness, np.uint8)
    veil[..., 3] = 255 * opacity.T
    axes.imshow(veil, aspect="auto", interpolation="nearest", origin="lower", extent=extent, zorder=0.5 + brightness)


def _pixel_edges(low: float, high: float, count: int) -> tuple[float, float]:
    """The outermost values lie on the frame, so their pixels stand out beyond it by half."""
    half = (high - low) / max(2 * count - 2, 2)
    return low - half, high + half


def _add_keys(axes: Axes, panel: Panel, drawn: Sequence[Artist]) -> None:
    width, height = _size(panel)
    right = 1 + 0.1 / width
    if panel.image and panel.image.bar:
        below, above = (end is not None for end in panel.image.beyond)
        bar = axes.figure.colorbar(
            axes.images[0],
            cax=axes.inset_axes((right, 0, 0.13 / width, 1)),
            extend=("neither", "min", "max", "both")[below + 2 * above],
        )
        bar.set_label(_bar_label(panel.image), fontsize=8)
        _set_ticks(bar.ax.yaxis, max(height / 0.32, 4))
        bar.ax.xaxis.set_visible(False)
        right += (0.75 + LINE * (below or above)) / width
    labelled = [(line, each) for line, each in zip(drawn, panel.series, strict=True) if each.label][:MOST_LABELS]
    if labelled:
        labels = [_text(series.label, LONGEST_LABEL) for _, series in labelled]
        legend = axes.legend([line for line, _ in labelled], labels, loc="upper left", bbox_to_anchor=(right, 1))
        for line in legend.get_lines():
            line.set_markersize(max(line.get_markersize(), 4))


def _colour(series: Series) -> Any:
    if isinstance(series.color, int):
        return PALETTE[series.color % len(PALETTE)]
    return matplotlib.colormaps["viridis"](0.88 * series.color) if isinstance(series.color, float) else series.color
