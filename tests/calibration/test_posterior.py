"""Splines, priors and the posterior, against closed forms and against draws."""

import math

import numpy as np
import pytest
import torch

from pinnrun.calibration.evidence import Function
from pinnrun.calibration.identifiability import free_changes
from pinnrun.calibration.posterior import FLAT, Unknowns, bounded, posterior, root_of
from pinnrun.representation.placed_splines import PlacedSplines
from pinnrun.representation.smoothness import Smoothness, correlation
from pinnrun.representation.splines import Axis, Splines

ANY = Smoothness(1.0, (0.3,), 2.5)
NONE = np.empty(0)


def through(splines, function, points, orders):
    weights = torch.tensor(splines.unmixing @ function(*splines.nodes.T))[None]
    return PlacedSplines(splines, list(torch.tensor(points.T)), orders).forward([weights], False)[0][0].numpy()


def basis(splines, x):
    return splines.axes[0].basis(torch.tensor(x), 0).T.numpy()


@pytest.mark.parametrize("axis", [{}, {"tail": 6}, {"periodic": True}])
def test_splines_converge_at_the_sixth_order_and_their_slopes_at_the_fifth(axis):
    x = np.linspace(0, 2 * np.pi, 301)[:, None]
    true, errors = np.array([np.sin(x[:, 0]), np.cos(x[:, 0])]), []
    for count in (33, 65):
        found = through(Splines((Axis(0, 2 * np.pi, count, **axis),), ANY), np.sin, x, [(0,), (1,)])
        errors.append(abs(found - true).max(axis=1))
    assert (np.log2(errors[0] / errors[1]) > [5.5, 4.5]).all() and errors[1][0] < 1e-6


def test_a_tensor_product_holds_a_polynomial_and_its_mixed_derivative():
    splines, points = Splines((Axis(0, 1, 8), Axis(-2, 3, 9)), ANY), np.random.default_rng(0).random((20, 2))
    x, y = points.T
    found = through(splines, lambda x, y: x**3 * y**2, points, [(0, 0), (1, 2), None])
    np.testing.assert_allclose(found, [x**3 * y**2, 6 * x**2, 0 * x], atol=1e-9)


def test_a_law_keeps_its_end_value_far_beyond_its_tails():
    splines = Splines((Axis(0, 1, 10, tail=4),), ANY)
    values, slopes = through(splines, lambda x: x, np.array([[1.2], [1e9]]), [(0,), (1,)])
    np.testing.assert_allclose([values, slopes], [[1.2, splines.nodes.max()], [1, 0]], atol=1e-10)


@pytest.mark.parametrize("order", [0.5, 1.5, 2.5])
def test_correlations_are_materns(order):
    from scipy.special import gamma, kv

    distances = np.linspace(0.01, 3, 9)
    scaled = np.sqrt(2 * order) * distances / 0.7
    true = 2 ** (1 - order) / gamma(order) * scaled**order * kv(order, scaled)
    np.testing.assert_allclose(correlation(distances[None] ** 2, (0.7,), order), true, rtol=1e-10)


def test_constants_get_the_posterior_of_a_linear_model():
    random = np.random.default_rng(1)
    design, rows = random.normal(size=(12, 3)), random.normal(size=12)
    centres, widths = np.array([0.0, 0.4, 0.0]), np.array([FLAT, 0.2, FLAT])
    unknowns = Unknowns(centres, widths, np.full(3, -np.inf), np.full(3, np.inf), [], [])
    found = posterior(unknowns, design, rows, 12, None)
    covariance = np.linalg.inv(design.T @ design + np.diag(widths**-2))
    np.testing.assert_allclose(found.step, covariance @ (centres / widths**2 - design.T @ rows), atol=1e-10)
    np.testing.assert_allclose(found.root @ found.root.T, covariance, atol=1e-10)


def test_a_bound_moves_a_correlated_constant_too():
    covariance = np.array([[1.0, 0.8], [0.8, 1.0]])
    unknowns = Unknowns(np.zeros(2), np.ones(2), np.full(2, -np.inf), np.array([1.0, np.inf]), [], [])
    np.testing.assert_allclose(bounded(unknowns, np.array([3.0, 0.0]), root_of(covariance)), [1, -1.6], atol=1e-10)


def regression(x, values, sigma, least=None, size=None, length=None):
    splines = Splines((Axis(0, 1, 40),), ANY)
    unknowns = Unknowns(NONE, NONE, NONE, NONE, [Function(splines, 1.0, size, (length,))], [np.zeros(40)])
    return splines, posterior(unknowns, basis(splines, x) / sigma, -values / sigma, len(x), least)


@pytest.mark.parametrize(("order", "least"), [(1.5, None), (math.inf, None), (2.5, 1e-6)])
def test_bands_cover_functions_that_are_drawn_from_a_prior_that_is_not_told(order, least):
    random, grid, scores = np.random.default_rng(2), np.linspace(0, 1, 161), []
    root = root_of(correlation(np.subtract.outer(grid, grid)[None] ** 2, (0.2,), order))
    for _ in range(16):
        true = 3 + root @ random.normal(size=root.shape[1])
        readings = true[::4] + 0.1 * random.normal(size=41)
        splines, found = regression(grid[::4], readings, 0.1 if least is None else 0.25, least)
        table = basis(splines, grid)
        scores.append((table @ found.step - true) / np.linalg.norm(table @ found.root, axis=1))
    assert 0.58 < np.mean(np.abs(scores) < 1) < 0.8 and np.mean(np.abs(scores) < 2) > 0.9


def test_the_evidence_finds_the_noise_and_tells_rough_from_smooth():
    random, x = np.random.default_rng(3), np.linspace(0, 1, 200)
    noise = 0.01 * random.normal(size=200)
    smooth, kinked = (regression(x, each + noise, 0.03, 1e-6)[1] for each in (np.sin(5 * x), 5 * abs(x - 0.4)))
    assert 0.03 * smooth.noise == pytest.approx(0.01, rel=0.15)
    assert kinked.mixtures[0].likeliest.order < 2 < smooth.mixtures[0].likeliest.order


def test_far_from_all_readings_the_band_is_the_prior_that_was_given():
    x = np.linspace(0, 0.3, 20)
    splines, found = regression(x, np.sin(20 * x), 0.01, size=2.0, length=0.1)
    table = basis(splines, np.array([0.15, 1.0]))
    near, far = np.linalg.norm(table @ found.root, axis=1)
    assert near < 0.02 and far == pytest.approx(2, rel=0.15) and abs(table[1] @ found.step) < 0.05


def test_two_functions_whose_sum_is_measured_are_each_less_sure_than_it():
    x, splines = np.linspace(0, 1, 30), Splines((Axis(0, 1, 24),), ANY)
    function, table = Function(splines, 1.0, 1.0, (0.3,)), basis(splines, x)
    unknowns = Unknowns(NONE, NONE, NONE, NONE, [function] * 2, [np.zeros(24)] * 2)
    found = posterior(unknowns, np.hstack([table, table]) / 0.01, -np.sin(3 * x) / 0.01, 30, None)
    first, second = (table @ each for each in np.split(found.root, 2))
    assert np.linalg.norm(first + second, axis=1).max() < 0.02 and np.linalg.norm(first, axis=1).min() > 0.5
    np.testing.assert_allclose(table @ found.step.reshape(2, -1).sum(0), np.sin(3 * x), atol=0.02)


def test_an_effect_that_is_only_the_unmet_residual_determines_nothing():
    random = np.random.default_rng(4)
    unmet, real = 1e-3 * random.normal(size=50), random.normal(size=50)
    free, changes = free_changes(["a", "k"], np.column_stack([real, unmet]), unmet, ["k"])
    assert free == ["k"] and abs(changes[0, 1]) > 0.999
    assert free_changes(["a", "k"], np.column_stack([real, 1e-3 * random.normal(size=50)]), unmet, ["k"])[0] == []
