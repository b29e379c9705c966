"""The shipped vortex street, checked from its two files alone."""

from pathlib import Path

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander2d
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import minimize_scalar

FOLDER = Path(__file__).parents[2] / "configs" / "problem" / "data"


def columns(name):
    return np.loadtxt(FOLDER / f"wake_{name}.csv", delimiter=",", skiprows=1).T


@pytest.fixture(scope="module")
def frame():
    x, y, _, *fields = columns("frame").reshape(6, 50, 100)
    return x[0], y[:, 0], [RectBivariateSpline(x[0], y[:, 0], each.T, kx=5, ky=5) for each in fields]


def test_the_frame_conserves_mass_and_its_pressure_fits_its_velocity(frame):
    """The divergence of the momentum equation: ∆p = 2(u_x v_y − u_y v_x)."""
    x, y, (u, v, p) = frame
    x, y = x[3:-3], y[3:-3]
    u_x, u_y, v_x, v_y = u(x, y, dx=1), u(x, y, dy=1), v(x, y, dx=1), v(x, y, dy=1)
    laplacian = p(x, y, dx=2) + p(x, y, dy=2)
    assert np.linalg.norm(u_x + v_y) < 1e-4 * np.linalg.norm(u_x)
    assert np.linalg.norm(laplacian - 2 * (u_x * v_y - u_y * v_x)) < 1e-3 * np.linalg.norm(laplacian)


def test_the_measurements_agree_with_the_frame(frame):
    x, y, t, *measured = columns("measurements")
    now = t == 10
    assert now.sum() > 10
    for spline, values in zip(frame[2], measured, strict=False):
        np.testing.assert_allclose(spline.ev(x[now], y[now]), values[now], atol=1e-4)


def test_the_measurements_oscillate_at_the_strouhal_number():
    x, y, t, _, v = columns("measurements")
    shapes = chebvander2d((x - 4.5) / 3.5, y / 2, [7, 5])

    def misfit(frequency):
        phase = 2 * np.pi * frequency * t[:, None]
        return np.linalg.lstsq(np.hstack([shapes * np.cos(phase), shapes * np.sin(phase)]), v)[1].item() / (v @ v)

    best = minimize_scalar(misfit, bounds=(0.13, 0.21), options={"xatol": 1e-4})
    assert 0.16 < best.x < 0.18
    assert best.fun < 0.2
