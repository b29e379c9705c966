"""Lines, marks, pixels and text on Matplotlib's Agg renderer, placed in inches from the lower left corner."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import PIL.Image
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

from pinnrun.arrays import Array

# Left, bottom, width and height.
Area = tuple[float, float, float, float]


@dataclass(frozen=True)
class Style:
    """The `width` of a line and the size of a `mark` are in points. Zero leaves that one out."""

    width: float = 0.0
    dashes: tuple[float, float] | None = None
    mark: float = 0.0
    hollow: bool = False


@cache
def _font(size: float) -> FontProperties:
    return FontProperties(family=["DejaVu Sans"], size=size)


class Canvas:
    def __init__(self, width: float, height: float, dpi: float) -> None:
        self.dpi = dpi
        self._renderer = RendererAgg(round(width * dpi), round(height * dpi), dpi)
        np.asarray(self._renderer.buffer_rgba()).fill(255)

    def picture(self) -> PIL.Image.Image:
        return PIL.Image.fromarray(np.asarray(self._renderer.buffer_rgba())).convert("RGB")

    def stroke(self, x: Any, y: Any, style: Style, colour: Any, within: Area | None = None) -> None:
        """NaN breaks a line."""
        path, scale, pen = Path(np.column_stack([x, y])), Affine2D().scale(self.dpi), self._pen(colour)
        if within:
            pen.set_clip_rectangle(Bbox.from_bounds(*(self.dpi * each for each in within)))
        if style.width:
            pen.set_linewidth(style.width)
            pen.set_dashes(0, style.dashes)
            self._renderer.draw_path(pen, path, scale)
        if style.mark:
            pen.set_linewidth(0.8 * style.hollow)
            size = Affine2D().scale(style.mark * self.dpi / 144)
            fill = None if style.hollow else to_rgba(colour)
            self._renderer.draw_markers(pen, Path.unit_circle(), size, path, scale, fill)

    def fill(self, pixels: Array, area: Area) -> None:
        """`pixels` is RGBA bytes [across, up] on a grid whose outermost points lie on the area's edges."""
        left, bottom = round(area[0] * self.dpi), round(area[1] * self.dpi)
        counts = round((area[0] + area[2]) * self.dpi) - left, round((area[1] + area[3]) * self.dpi) - bottom
        across, up = (
            np.linspace(0, size - 1, count).round().astype(int)
            for size, count in zip(pixels.shape, counts, strict=False)
        )
        self._renderer.draw_image(self._pen("black"), left, bottom, pixels[across[None, :], up[:, None]])

    def measure(self, text: str, size: float, math: bool = False) -> float:
        return self._renderer.get_text_width_height_descent(text, _font(size), math)[0] / self.dpi

    def write(
        self, text: str, x: float, y: float, size: float = 9, share: float = 0, upward: bool = False, math: bool = False
    ) -> None:
        """The place given is on the baseline, a `share` of the way along. Unless `math`, a $ is only a dollar."""
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        if text.strip():
            back = share and share * self.measure(text, size, math)
            x, y = (x, y - back) if upward else (x - back, y)
            left, down = round(x * self.dpi), round(self._renderer.height - y * self.dpi)
            self._renderer.draw_text(self._pen("black"), left, down, text, _font(size), 90 * upward, math)

    def _pen(self, colour: Any) -> GraphicsContextBase:
        pen = self._renderer.new_gc()
        pen.set_foreground(colour)
        return pen
