from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from closed_form import BLOCK, DECAY, PLATE, SHEET, WAVE, problem_from, solved

from pinnrun.errors import BadInput
from pinnrun.results.export import export


def exported(text, path, resolution=None):
    problem = problem_from(text)
    return export(problem, solved(problem), path, resolution)


def test_triangles_turn_one_way_and_leave_the_hole_out(tmp_path):
    mesh = meshio.read(exported(PLATE, tmp_path / "u.vtu")[0])
    x, y, _ = mesh.points.T
    assert np.array_equal(mesh.point_data["u"], x * y + x)
    assert np.hypot(x, y).min() >= 0.5 - 1e-5
    cells = mesh.cells_dict["triangle"]
    areas = (x[cells] * np.roll(y[cells], -1, axis=1) - y[cells] * np.roll(x[cells], -1, axis=1)).sum(axis=1) / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(8 - np.pi / 4, rel=1e-4)


def test_hexahedra_are_right_handed_and_fill_the_box(tmp_path):
    mesh = meshio.read(exported(BLOCK, tmp_path / "u.vtu", 5)[0])
    corners = mesh.points[mesh.cells_dict["hexahedron"]]
    assert np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]).sum() == pytest.approx(6)
    assert mesh.point_data["u"] == pytest.approx(mesh.points @ [1, 10, 100])


def test_time_alone_gives_a_line(tmp_path):
    mesh = meshio.read(exported(DECAY, tmp_path / "u.vtu", 11)[0])
    assert len(mesh.cells_dict["line"]) == 10
    assert mesh.point_data["u"] == pytest.approx(np.exp(-mesh.points[:, 0]))


def test_a_plane_in_time_gives_a_listed_frame_for_each_time(tmp_path):
    written = exported(SHEET, tmp_path / "a & b.vtu", 4)
    assert sorted(written) == sorted(tmp_path.iterdir())
    frames = ElementTree.parse(tmp_path / "a & b.pvd").findall("Collection/DataSet")
    assert [float(frame.get("timestep")) for frame in frames] == pytest.approx(np.linspace(0, 4, 21))
    for frame in frames[::10]:
        mesh = meshio.read(tmp_path / frame.get("file"))
        x, y, _ = mesh.points.T
        assert mesh.point_data["u"] == pytest.approx(x**2 + y + 2 * float(frame.get("timestep")))


def test_npz_has_axes_and_grids_in_the_order_of_the_coordinates(tmp_path):
    with np.load(exported(WAVE, tmp_path / "h.npz", 7)[0]) as arrays:
        assert sorted(arrays) == ["h.im", "h.re", "t", "x"]
        assert arrays["h.im"] == pytest.approx(np.sin(arrays["x"][:, None] - arrays["t"]))


def test_csv_has_the_points_that_npz_does_not_mask(tmp_path):
    rows = np.loadtxt(exported(PLATE, tmp_path / "u.csv", 21)[0], delimiter=",", skiprows=1)
    with np.load(exported(PLATE, tmp_path / "u.npz", 21)[0]) as arrays:
        assert np.isnan(arrays["u"][10, 10])
        assert np.array_equal(rows[:, 2], arrays["u"][np.isfinite(arrays["u"])])


@pytest.mark.parametrize(
    ("name", "resolution", "named"),
    [("u.vtk", None, ".vtu, .npz, .csv or .onnx"), ("u.npz", 1, "out of range"), ("u.npz", 10**6, "2 to 3162")],
)
def test_bad_requests_are_named_and_write_nothing(tmp_path, name, resolution, named):
    with pytest.raises(BadInput, match=named):
        exported(PLATE, tmp_path / name, resolution)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["u.pvd", "u_07.vtu"])
def test_a_series_replaces_only_its_own_frames(tmp_path, name):
    (tmp_path / name).write_text("another solver's")
    with pytest.raises(BadInput, match=name):
        exported(SHEET, tmp_path / "u.vtu", 3)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["another solver's"]
    (tmp_path / name).unlink()
    exported(SHEET, tmp_path / "u.vtu", 3)
    exported(SHEET, tmp_path / "u.vtu", 4)
    assert len(meshio.read(tmp_path / "u_07.vtu").points) == 16
