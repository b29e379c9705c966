from dataclasses import replace

import numpy as np
import pytest
from closed_form import solved
from continua import NAVIER, NAVIER_STOKES, PLANE, PLANE_STRAIN, SOLID, continuum

from pinnrun.control.verdict import Verdict
from pinnrun.results.figures import errors, patches
from pinnrun.results.figures.captions import CAPTIONS
from pinnrun.results.figures.deformed import deformed, magnification
from pinnrun.results.figures.flow import flows
from pinnrun.results.figures.panels import FigureSpec
from pinnrun.results.figures.raster import rasterised
from pinnrun.results.figures.render import render
from pinnrun.results.figures.run import RunView, compose
from pinnrun.results.figures.surface import surfaces
from pinnrun.results.figures.tracing import arrowheads, streamlines

HOLE = {"shapes": "a: {disk: {center: [1, 0.5], radius: 0.2}}", "domain": "box - a"}
STOKES = ["grad(p) = [lap(u), lap(v), lap(w)]", "div([u, v, w]) = 0"]


def view_of(problem, **texts):
    return RunView(problem, solved(problem, **texts))


def polylines(series):
    points = np.column_stack([series.x, series.y])
    return [line[:-1] for line in np.split(points, np.flatnonzero(np.isnan(series.x)) + 1) if len(line) > 1]


def traced(panel):
    return [line for each in panel.series if each.color == "white" for line in polylines(each) if len(line) > 3]


def test_streamlines_keep_to_the_stream_function_and_go_round_a_hole():
    stream = "(y - 0.5)*(1 - 0.04/((x - 1)^2 + (y - 0.5)^2))"
    view = view_of(continuum("u v p", NAVIER_STOKES, **HOLE), u=f"d({stream}, y)", v=f"-d({stream}, x)", p="0")
    ((panel,),) = flows(view)
    assert panel.image.limits == pytest.approx((0, 2), abs=0.06)
    assert len(traced(panel)) > 10
    for x, y in ((line - [1, 0.5]).T for line in traced(panel)):
        assert np.hypot(x, y).min() > 0.2
        assert np.ptp(y * (1 - 0.04 / (x**2 + y**2))) < 2e-3
        assert x[-1] > x[0]


def test_no_streamline_crosses_a_baffle_that_is_thinner_than_the_grid():
    baffle = "a: {rectangle: {low: [1.003, 0], high: [1.0031, 0.6]}}"
    ((panel,),) = flows(
        view_of(continuum("u v p", NAVIER_STOKES, shapes=baffle, domain="box - a"), u="1", v="0", p="0")
    )
    heights = [line[0, 1] for line in traced(panel) if line[0, 0] < 1 < line[-1, 0]]
    assert 0.6 < min(heights) < 0.7


def test_a_vortex_has_closed_lines_whose_arrows_point_with_it():
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, 40)] * 2, indexing="ij")
    loops = [line for line in streamlines(np.array([-y, x]), np.ones(2), 0.05) if (line[0] == line[-1]).all()]
    assert len(loops) > 6
    assert max(np.ptp(np.hypot(*(line - 0.5).T)) for line in loops) < 2e-3
    assert all(np.linalg.det([(a + b) / 2 - 0.5, tip - 0.5]) > 0 for a, tip, b in arrowheads(loops, 0.05))


def test_a_slice_across_the_flow_or_a_fluid_at_rest_has_no_lines():
    view = view_of(continuum("u v w p", STOKES, SOLID), u="y*(1 - y)", v="1e-6*z", w="0", p="0")
    assert [bool(traced(panel)) for row in flows(view) for panel in row] == [False, True, True]
    view = view_of(continuum("u v p", NAVIER_STOKES, PLANE | {"t": [0, 1]}), u="t", v="0", p="0")
    assert [bool(traced(panel)) for row in flows(view) for panel in row] == [False, True, True, True]


@pytest.mark.parametrize(("largest", "expected"), [(1e-4, 1000), (5e-4, 200), (2e-3, 50), (0.1, 1), (3, 1), (0, 1)])
def test_a_magnification_is_round_and_never_shrinks(largest, expected):
    assert magnification(largest, 1.0) == expected


@pytest.mark.parametrize(("figures", "factor"), [("{}", 50), ("magnification: 30", 30)])
def test_a_plane_moves_by_the_magnification_that_its_title_states(figures, factor):
    ((panel,),) = deformed(view_of(continuum("u v", PLANE_STRAIN, figures=figures, **HOLE), u="0", v="-x^2/1000"))
    assert f"magnified {factor} times" in panel.title
    after, before = panel.series
    assert (np.nanmin(after.y), np.nanmin(before.y)) == pytest.approx((-0.004 * factor, 0))
    assert panel.image.limits == pytest.approx((0, 0.004))
    pixel = np.ptp(panel.x_range) * np.ptp(panel.y_range) / panel.image.values.size
    assert np.isfinite(panel.image.values).sum() * pixel == pytest.approx(2 - 0.04 * np.pi, rel=0.01)
    x = np.linspace(*panel.x_range, len(panel.image.values))[:, None]
    assert np.nanmax(np.abs(panel.image.values - x**2 / 1000)) < 1e-6


def test_the_nearer_triangle_hides_the_farther():
    places = np.array([[0, 0], [8, 0], [0, 8], [0, 0], [4, 0], [0, 4]], float)
    for nearness, front in (([0, 0, 0, 1, 1, 1], 15), ([1, 1, 1, 0, 0, 0], 0)):
        raster = rasterised(places, np.array(nearness), np.arange(6).reshape(2, 3), (9, 9))
        assert (raster.covered.sum(), raster.triangle.sum()) == (45, front)
        assert raster.blended(places) == pytest.approx(np.argwhere(raster.covered))


def test_a_solid_is_drawn_deformed_and_on_its_surface_with_captions():
    specs, _ = compose(view_of(continuum("u v w", NAVIER, SOLID), u="z/1000", v="0", w="-x/1000"))
    assert {"deformed", "surface"} <= specs.keys() <= CAPTIONS.keys() - {"streamlines"}
    above, below = (panel.image.values for panel in specs["surface"].rows[0])
    assert np.nanmean(above) > 0.0006 > 0.0004 > np.nanmean(below)
    assert render(specs["deformed"])[0].width > 600


def test_a_singular_corner_does_not_set_the_colours_of_a_surface():
    problem = continuum("u", ["lap(u) = 0"], SOLID)
    ((image, _),) = (
        [each.image for each in row] for row in surfaces(view_of(problem, u="x + 1e-3/(x + y + z + 1e-6)"))
    )
    assert image.limits[1] < 2.5
    assert image.beyond == (None, pytest.approx(1000))


def estimated_solid():
    view = view_of(continuum("u", ["lap(u) = 0"], SOLID), u="x")
    points = np.random.default_rng(0).uniform(0, [2, 1, 1], (4000, 3))
    return replace(view, verdict=Verdict("trusted", 0.1, {"u": 0.01}, {}, points, {"u": points[:, 2] ** 20}))


def test_the_slice_of_an_error_goes_through_its_largest_value():
    assert np.nanmax(errors.estimates(estimated_solid())["u"].image.values) > 0.95


def test_patches_are_traced_on_a_solid_over_its_error():
    view = estimated_solid()
    view.solution.patch_boxes = np.array([[[0, 0, 0], [0.7, 1, 1]], [[0.7, 0, 0], [2, 1, 1]]])
    (above, below), _ = rows = patches.layout(view)
    assert np.nanmean(above.image.values) > 3 * np.nanmean(below.image.values)
    traces = patches._traces(patches.from_both_sides(view.problem.space)["above"].body, view.solution.patch_boxes)
    inner = np.unique(traces[np.abs(traces[..., 0] - 0.7).max(axis=1) < 1e-9].round(9), axis=0)
    assert np.linalg.norm(inner[:, 1] - inner[:, 0], axis=1).sum() == pytest.approx(4)
    assert render(FigureSpec(rows))[0].width > 600


def test_a_long_channel_is_drawn_across_the_page_and_its_colours_reach_the_wall():
    specs, _ = compose(
        view_of(continuum("u v p", NAVIER_STOKES, {"x": [0, 6], "y": [0, 1]}, **HOLE), u="1", v="0", p="x")
    )
    assert [len(row) for row in specs["solution"].rows] == [1, 1, 1]
    stencil = specs["solution"].rows[0][0].image.stencil
    assert 6 * (1 - stencil.mean()) == pytest.approx(0.04 * np.pi, rel=0.01)


def test_a_slice_that_would_miss_a_solid_moves_into_it():
    legs = "{a: {cuboid: {low: [0, 0, 0], high: [0.2, 1, 1]}}, b: {cuboid: {low: [1.8, 0, 0], high: [2, 1, 1]}}}"
    specs, _ = compose(view_of(continuum("u", ["lap(u) = 0"], SOLID, shapes=legs, domain="a + b"), u="x"))
    across, *others = specs["solution"].rows[0]
    assert np.isfinite(across.image.values).all()
    assert [panel.title for panel in others] == ["u at y = 0.5", "u at z = 0.5"]
