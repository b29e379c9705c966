"""What a map's colours span: all of an honest peak, and not a singular point."""

import numpy as np
import pytest

from pinnrun.results.figures.isolation import default_matplotlib
from pinnrun.results.figures.panels import FigureSpec, Image, Panel, on_one_scale, shared
from pinnrun.results.figures.plotting import build_figure
from pinnrun.results.figures.render import STYLE, render

X, Y = np.meshgrid(*[np.linspace(0, 1, 128)] * 2, indexing="ij")
WAVE = np.sin(5 * X) * np.cos(3 * Y)
CORNER = np.hypot(X, Y) + 1e-7
MIDDLE = np.hypot(X - X[64, 0], Y - Y[0, 64])


def scaled(values, **options):
    return on_one_scale([Image(values, **options)])[0]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "values",
    [
        1 / CORNER,
        np.where(MIDDLE < 0.2, np.nan, 1 / CORNER),
        np.hypot(X - 0.5, Y - 0.5) ** -2,
        (X + 1e-10) ** -0.5,
        (X * Y * (1 - X) * (1 - Y) + 1e-10) ** -0.3,
        WAVE + 1e4 * (MIDDLE == 0),
    ],
    ids=["corner", "corner and hole", "between pixels", "edge", "all edges", "spike"],
)
def test_a_singular_place_leaves_the_colours_to_the_rest(values, sign):
    image = scaled(sign * values)
    assert np.ptp(np.nanquantile(values[1:-1, 1:-1], [0.01, 0.99])) > 0.45 * np.ptp(image.limits)
    assert image.beyond == ((None, np.nanmax(values)) if sign > 0 else (-np.nanmax(values), None))


@pytest.mark.parametrize(
    "values",
    [
        WAVE,
        1e-3 * WAVE + np.exp(-((MIDDLE / 0.02) ** 2)),
        -np.log(np.maximum(MIDDLE, 0.0025)),
        1e-6 * WAVE + (MIDDLE == 0),
        1e-6 * WAVE + np.exp(-X / 1e-5),
    ],
    ids=["smooth", "narrow peak", "hot chip", "peak of one pixel", "thin layer"],
)
def test_an_honest_peak_keeps_its_scale(values):
    image = scaled(values, noise=4e-6)
    assert (image.limits, image.beyond) == ((values.min(), values.max()), (None, None))


@pytest.mark.parametrize(("log", "highest"), [(False, 2e-5), (True, 4e-4)])
def test_an_error_is_seen_beside_a_far_larger_one(log, highest):
    image = scaled(1e-5 * np.abs(WAVE) + 1e9 * (CORNER < 0.01), error=True, log=log)
    assert 9e-6 < image.limits[1] < highest
    assert image.beyond == (None, pytest.approx(1e9))


def test_the_bar_of_a_shared_scale_tells_what_lies_beyond_it():
    panels = shared([Panel("", "", image=Image(each)) for each in (WAVE + 1e4 * (MIDDLE < 0.01), WAVE)])
    with default_matplotlib(STYLE):
        bar = build_figure(FigureSpec([panels])).axes[1].images[0].colorbar
    assert (bar.extend, bar.ax.get_ylabel()) == ("max", "up to 1e4")


def test_pixels_beyond_the_scale_have_a_colour_of_their_own():
    def has_red(values):
        drawn = np.asarray(render(FigureSpec([[Panel("", "", image=Image(values, bar=False))]]))[0], int)
        return (drawn[..., 0] - drawn[..., 1] > 150).any()

    assert has_red(WAVE + 1e4 * (MIDDLE == 0))
    assert not has_red(WAVE)


def test_a_coarse_reference_is_cut_where_its_answer_is():
    blocks = np.kron(1 / CORNER[2::4, 2::4], np.ones((4, 4)))
    alone = scaled(1 / CORNER).limits
    assert scaled(blocks).limits[1] > 3 * alone[1]
    assert on_one_scale([Image(1 / CORNER), Image(blocks)])[1].limits[1] == alone[1]
    assert on_one_scale([Image(1 / CORNER), Image(40 * WAVE)])[1].limits[1] > 39
