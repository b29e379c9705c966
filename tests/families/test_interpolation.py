"""Kriging and responses, on functions with closed forms."""

import numpy as np
import pytest

from pinnrun.families.kernel import Kernel, Likelihood, _Chart
from pinnrun.families.kriging import Kriging, with_ones
from pinnrun.families.response import Response, Samples
from pinnrun.families.search import Search
from pinnrun.problem.ranges import Ranges

X = (np.arange(200) + 0.5) / 200
WEIGHTS = np.full(len(X), 1 / len(X))
FIN = Ranges.of({"L": (0.02, 0.1), "b": (5e-4, 3e-3), "k": (15, 400), "h": (5, 200)})


def fin(designs):
    length, b, k, h = designs.T[:, :, None]
    m = length * np.sqrt(2 * h / (k * b))
    return 20 + 80 * np.cosh(m * (1 - X)) / np.cosh(m)


def grown(ranges, function, count, loads=()):
    """A response with about so many members, each round placed by the search."""
    designs, response = np.vstack([ranges.extremes(), ranges.spread(len(ranges) + 2, 0)]), None
    while True:
        values = function(designs)
        response = Response.fit(
            ranges, designs, Samples(values, WEIGHTS, values.std(1), 0.03, loads), 1e-7, response, True
        )
        if len(designs) >= count:
            return response, response.shapes(values[response.skeleton]), designs
        designs = np.vstack([designs, *Search(ranges, designs, {"u": response}, {"u": 1}).neediest(len(designs) // 3)])


def misses(response, shapes, function, designs):
    true = function(designs)
    return np.sqrt(((response.coefficients(designs) @ shapes.T - true) ** 2).mean(1)) / np.hypot(
        true.std(1), response.floor
    )


@pytest.fixture(scope="module")
def fins():
    return grown(FIN, fin, 50)


def test_four_parameters_that_form_one_group_take_few_members(fins):
    response, shapes, _ = fins
    designs = np.vstack([FIN.corners(), FIN.spread(300, 5, 0.1)])
    assert misses(response, shapes, fin, designs).max() < 3e-4
    directions, rates, _ = np.linalg.svd(response.shape.kernel.metric)
    group = np.log(FIN.high / FIN.low) * [1, -0.5, -0.5, 0.5]
    assert abs(directions[:, 0] @ group) / np.linalg.norm(group) > 0.9999 and rates[1] < 0.02 * rates[0]


def test_the_worst_expected_error_is_not_far_below_the_worst_true_one(fins):
    response, shapes, _ = fins
    designs = FIN.spread(500, 6, 0.1)
    assert misses(response, shapes, fin, designs).max() < 10 * response.relative_error(designs).max() < 3e-2


def test_slopes_are_those_of_the_function(fins):
    response, shapes, _ = fins
    designs = FIN.spread(20, 7)
    for axis in range(4):
        step = 1e-6 * designs * (np.arange(4) == axis)
        true = (fin(designs + step) - fin(designs - step)) / (2 * step[:, [axis]])
        assert np.abs(response.slopes(designs, axis) @ shapes.T - true).max() < 3e-3 * np.abs(true).max()


def test_a_response_is_exactly_linear_in_a_load_that_passes_through_zero():
    ranges = Ranges.of({"q": (-1, 2), "m": (1, 5)})

    def bent(designs):
        return designs[:, :1] * np.exp(-designs[:, 1:] * X)

    response, shapes, _ = grown(ranges, bent, 24, loads=(0,))
    assert response.floor > 0 and not response.scaled
    assert misses(response, shapes, bent, ranges.spread(200, 3)).max() < 1e-3
    low, middle, high = response.coefficients(np.array([[-1, 2.2], [0.5, 2.2], [2, 2.2]]))
    assert middle == pytest.approx((low + high) / 2, abs=1e-6)


def test_members_gather_at_a_narrow_peak():
    ranges = Ranges.of({"f": (0, 1)})

    def peaked(designs):
        return X + X**2 / (1 + ((designs - 0.37) / 0.02) ** 2)

    response, shapes, designs = grown(ranges, peaked, 70)
    assert misses(response, shapes, peaked, np.linspace(0, 1, 999)[:, None]).max() < 3e-3
    assert np.mean(np.abs(designs - 0.37) < 0.1) > 0.35


def test_the_miss_of_a_member_is_that_of_a_fit_without_it():
    unit = np.random.default_rng(0).random((14, 2))
    values, kernel = np.sin(3 * unit), Kernel(np.array([0.5, -1]), np.array([[2, 0.3], [0.1, 3]]), nugget=1e-12)
    whole, rest = (
        Kriging(kernel, unit[rows], with_ones(unit[rows]), values[rows]) for rows in (slice(None), slice(1, None))
    )
    assert whole.misses[0] == pytest.approx(values[0] - rest.at(unit[:1], with_ones(unit[:1]))[0], rel=1e-4)


def test_the_likelihood_has_the_gradient_that_its_search_follows():
    unit = np.random.default_rng(1).random((15, 3))
    kernel = Kernel(np.array([0.5, -1, 0.2]), np.diag([3.0, 2, 1]) + 0.2, nugget=1e-9)
    kriging = Kriging(kernel, unit, with_ones(unit), np.sin(3 * unit), (1,))
    parts = unit, kriging._null, kriging.values, kriging._coupling(kriging.trend)
    chart = _Chart(kernel, slanted=True, warped=True)
    costs = [
        [Likelihood(chart.moved(side * step), *parts).cost for step in 1e-5 * np.eye(chart.count)] for side in (1, -1)
    ]
    assert Likelihood(kernel, *parts)._derivatives(chart)[0] == pytest.approx(np.subtract(*costs) / 2e-5, abs=1e-3)


def test_any_three_of_eight_parameters_meet_at_all_their_ends():
    ranges = Ranges.of(dict.fromkeys("abcdefgh", (1, 2)))
    extremes = ranges.extremes()
    assert len(extremes) == 16
    assert {len(np.unique(extremes[:, [a, b, c]], axis=0)) for a in range(8) for b in range(a) for c in range(b)} == {8}
