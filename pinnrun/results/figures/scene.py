"""A body on a page: a plane as it is, and a solid in parallel projection, shaded and with hidden edges left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.space import Space
from pinnrun.results.figures.body import Body, body_of
from pinnrun.results.figures.panels import PROPORTIONS, Image, Panel, Series, broken_line
from pinnrun.results.figures.raster import rasterised

# Where the eye is, with the third axis up. The two views show all six faces of a box.
EYES = {"above": (0.5, -0.74, 0.45), "below": (-0.5, 0.74, -0.45)}
# Towards the light, in the page's axes, for an eye above. A face that it grazes keeps this much of its colour.
LIGHT, DARKEST = (-0.15, 0.6, 0.79), 0.7
PIXELS_TO_A_PANEL = 330


class Scene:
    """The `body` with its nodes at `places`, in a frame that holds all of `room` as well."""

    def __init__(
        self,
        body: Body,
        places: Array,
        room: Array,
        names: Sequence[str],
        enlarged: float,
        eye: Sequence[float] = EYES["above"],
    ) -> None:
        self.body, self.places, self.names, self.enlarged, self.is_solid = (
            body,
            places,
            names,
            enlarged,
            len(names) == 3,
        )
        self.axes = np.eye(2, 3)
        if self.is_solid:
            right = np.cross([0, 0, 1], eye)
            self.axes = np.column_stack([right, np.cross(eye, right), eye])
            self.axes /= np.linalg.norm(self.axes, axis=0)
        seen = (np.vstack([places, room]) @ self.axes)[:, :2]
        size = np.ptp(seen, axis=0) + (0.14 if self.is_solid else 0.06) * np.ptp(seen, axis=0).max()
        self.size = np.maximum(size, size[::-1] * [1 / PROPORTIONS[1], PROPORTIONS[0] / enlarged])
        self.low = (seen.min(axis=0) + seen.max(axis=0) - self.size) / 2
        across, up = np.ceil(PIXELS_TO_A_PANEL * enlarged * self.size / self.size.max()).astype(int)
        self._to_pixels = np.array([across - 1, up - 1]) / self.size
        seen = places @ self.axes
        self.raster = rasterised((seen[:, :2] - self.low) * self._to_pixels, seen[:, 2], body.triangles, (across, up))
        self._nearness = np.nan_to_num(self.raster.image(self.raster.blended(seen[:, 2])), nan=-np.inf)

    def panel(self, title: str, image: Image, series: Sequence[Series] = ()) -> Panel:
        """`image` has a value for each pixel that the body covers."""
        image = replace(image, values=self.raster.image(image.values), shade=self._shade())
        (left, bottom), (right, top) = self.low, self.low + self.size
        series = [Series(*self.outline(), style="fine", color="grey" if image.error else "black"), *series]
        panel = Panel(title, "", "", series, image, (left, right), (bottom, top), to_scale=True, enlarged=self.enlarged)
        return (
            self._with_compass(panel) if self.is_solid else replace(panel, x_label=self.names[0], y_label=self.names[1])
        )

    def outline(self) -> tuple[Array, Array]:
        return self.lines(self.places[self.body.outline(self.places @ self.axes[:, :2])])

    def lines(self, segments: Array) -> tuple[Array, Array]:
        """Segments [count, 2, dimension] as one broken line, without what the body hides."""
        from scipy.ndimage import minimum_filter

        starts, ends = (segments @ self.axes).transpose(1, 0, 2)
        count = 2 + int(np.abs((ends - starts)[:, :2] * self._to_pixels).max(initial=0) / 3)
        points = starts[:, None] + np.linspace(0, 1, count)[:, None] * (ends - starts)[:, None]
        if self.is_solid:
            across, up = np.rint((points[..., :2] - self.low) * self._to_pixels).astype(int).transpose(2, 0, 1)
            # The farthest of the pixels round about, or a slanted face would hide its own edges.
            points[points[..., 2] + 1 / self._to_pixels[0] < minimum_filter(self._nearness, 3)[across, up]] = np.nan
        return broken_line(list(points[..., :2]))

    def _shade(self) -> Array | None:
        if not self.is_solid:
            return None
        a, b, c = (self.places @ self.axes)[self.body.triangles.T]
        normals = np.cross(b - a, c - a)
        normals *= np.sign(normals[:, 2:]) / np.linalg.norm(normals, axis=1, keepdims=True)
        lit = (normals @ (LIGHT * np.array([1, np.sign(self.axes[2, 2]), 1]))).clip(0, 1)
        return self.raster.image((DARKEST + (1 - DARKEST) * np.sqrt(lit))[self.raster.triangle])

    def _with_compass(self, panel: Panel) -> Panel:
        """The directions of the coordinates stand in a corner, in place of the frame."""
        length = 0.055 * self.size.max()
        arms = length * self.axes[:, :2]
        origin = self.low + 0.35 * length - 1.3 * arms.min(axis=0).clip(max=0)
        compass = Series(*broken_line([origin + np.array([0 * arm, arm]) for arm in arms]), style="thin", color="grey")
        tips = origin + arms + 0.3 * length * arms / np.linalg.norm(arms, axis=1, keepdims=True)
        notes = [(x, y, name) for (x, y), name in zip(tips.tolist(), self.names, strict=True)]
        return replace(panel, series=[*panel.series, compass], notes=notes, framed=False)


@lru_cache(maxsize=1)
def from_both_sides(space: Space) -> dict[str, Scene]:
    body, names = body_of(space), [each.name for each in space.symbols]
    return {side: Scene(body, body.nodes, body.nodes, names, 1.3, eye) for side, eye in EYES.items()}
