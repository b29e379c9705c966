"""Files that other programs wrote. They are not part of the project, so these tests skip without them."""

from pathlib import Path

import numpy as np
import pytest

from pinnrun.data.reader import read_columns

FOLDER = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the public data is absent")


def read(name, **wanted):
    return read_columns(FOLDER / name, wanted, coordinates=["x", "y", "t"]).values


@pytest.mark.parametrize(
    ("name", "time", "field", "rows", "initial"),
    [
        ("burgers_shock.mat", "t", "usol", 256 * 100, lambda x: -np.sin(np.pi * x)),
        ("AC.mat", "tt", "uu", 512 * 201, lambda x: x**2 * np.cos(np.pi * x)),
        ("KdV.mat", "tt", "uu", 512 * 201, lambda x: np.cos(np.pi * x)),
        ("NLS.mat", "tt", "uu", 256 * 201, lambda x: 2 / np.cosh(x)),
        ("burgers1d.dat", None, None, 101 * 11, lambda x: -np.sin(np.pi * x)),
    ],
)
def test_a_grid_starts_from_its_known_initial_state(name, time, field, rows, initial):
    x, t, u = read(name, x=None, t=time, u=field).values()
    assert len(u) == rows
    np.testing.assert_allclose(u[t == 0], initial(x[t == 0]), atol=1e-2)
    assert t.min() == 0


@pytest.mark.parametrize(
    ("name", "headers", "layout"),
    [
        ("poisson1_cg_data.dat", "xyu", {"comments": "%"}),
        ("NSexternel_sample.csv", "xytuvp", {"delimiter": ",", "skiprows": 1}),
        ("NSexternel_test.csv", [f"{name}_test" for name in "xytuvp"], {"delimiter": ",", "skiprows": 1}),
    ],
)
def test_a_table_reads_as_numpy_reads_it(name, headers, layout):
    table = np.column_stack(list(read(name, **{header[0]: header for header in headers}).values()))
    np.testing.assert_array_equal(table, np.loadtxt(FOLDER / name, **layout)[:, : len(headers)])
