import meshio
import numpy as np
import pytest
from closed_form import solved
from continua import NAVIER, NAVIER_STOKES, SOLID, continuum
from meshes import Measured
from numpy import pi, sqrt

from pinnrun.errors import BadInput
from pinnrun.geometry import meshing
from pinnrun.results.export import export

SQUARE, CUBE = {"x": [0, 1], "y": [0, 1]}, {"x": [0, 1], "y": [0, 1], "z": [0, 1]}
GAPS = {
    f"g{n}": f"cuboid: {{low: [{0.003 + n * 0.333}, 0, 0.11], high: [{0.333 + n * 0.333}, 1, 1]}}" for n in range(3)
}
FLAT, ROUND = 1e-9, 5e-3
# The domain, its shapes, its volume and area, and how closely these are met.
SHAPES = {
    "notch": ("box - a", {"a": "polygon: {vertices: [[0.2, 1], [0.5, 0.6], [0.8, 1]]}"}, 0.88, 4.4, FLAT),
    "needle": ("a", {"a": "polygon: {vertices: [[0, 0], [0.8, 0.6], [0.001, 0]]}"}, 3e-4, 1.001 + sqrt(0.998401), FLAT),
    "crack": ("box - a", {"a": "rectangle: {low: [0, 0.3], high: [0.41, 0.300001]}"}, 1 - 0.41e-6, 4.82, FLAT),
    "disk": ("a", {"a": "disk: {center: [0.5, 0.5], radius: 0.5}"}, pi / 4, pi, 1e-4),
    "speck": ("a", {"a": "disk: {center: [0.3123, 0.5321], radius: 1e-4}"}, pi * 1e-8, 2e-4 * pi, 1e-3),
    "ring": (
        "a - b",
        {"a": "disk: {center: [0.5, 0.5], radius: 0.5}", "b": "disk: {center: [0.5, 0.5], radius: 0.499}"},
        0.000999 * pi,
        1.998 * pi,
        1e-3,
    ),
    "fins": ("box - g0 - g1 - g2", GAPS, 1 - 0.99 * 0.89, 6 + 6 * 0.89 - 2 * 0.99 * 0.89, FLAT),
    "ball": ("a", {"a": "ball: {center: [0.5, 0.5, 0.5], radius: 0.5}"}, pi / 6, pi, ROUND),
    "bead": ("a", {"a": "ball: {center: [0.31, 0.44, 0.77], radius: 1e-3}"}, 4e-9 * pi / 3, 4e-6 * pi, 2 * ROUND),
    "slanted rod": (
        "a",
        {"a": "cylinder: {start: [0.2, 0.3, 0.3], end: [0.8, 0.6, 0.5], radius: 0.02}"},
        0.7 * 4e-4 * pi,
        0.04 * pi * 0.72,
        ROUND,
    ),
    "crossed rods": (
        "a & b",
        {
            "a": "cylinder: {start: [0.5, 0.5, 0], end: [0.5, 0.5, 1], radius: 0.4}",
            "b": "cylinder: {start: [0, 0.5, 0.5], end: [1, 0.5, 0.5], radius: 0.4}",
        },
        16 * 0.4**3 / 3,
        16 * 0.4**2,
        ROUND,
    ),
}


def measured(folder, coordinates, resolution=None, u="x^2 + 1", **sections):
    problem = continuum("u", ["lap(u) = 2"], coordinates, **sections)
    found = Measured(export(problem, solved(problem, u=u), folder / "u.vtu", resolution)[0])
    assert found.volumes.min() > 0
    return found


def as_section(shapes):
    return "\n".join(f"{name}: {{{text}}}" for name, text in shapes.items())


@pytest.mark.parametrize(("domain", "shapes", "volume", "area", "within"), SHAPES.values(), ids=SHAPES)
def test_the_mesh_has_the_volume_and_the_area_of_the_domain(tmp_path, domain, shapes, volume, area, within):
    solid = any(kind in text for text in shapes.values() for kind in ("cuboid", "ball", "cylinder"))
    coordinates, resolution = (CUBE, 14) if solid else (SQUARE, None)
    found = measured(tmp_path, coordinates, resolution, shapes=as_section(shapes), domain=domain)
    assert found.volumes.sum() == pytest.approx(volume, rel=within, abs=0)
    assert found.area() == pytest.approx(area, rel=within)
    assert found.mesh.point_data["u"] == pytest.approx(found.points[:, 0] ** 2 + 1)


def test_a_fine_bore_survives_far_from_the_origin(tmp_path):
    bore = "a: {cylinder: {start: [1000.31, 0.43, 0], end: [1000.31, 0.43, 1], radius: 0.004}}"
    found = measured(tmp_path, CUBE | {"x": [1000, 1001]}, 6, shapes=bore, domain="box - a")
    assert 1 - found.volumes.sum() == pytest.approx(pi * 0.004**2, rel=ROUND)
    assert found.area() - 6 == pytest.approx(2 * pi * 0.004 * 0.996, rel=ROUND)
    assert np.hypot(*(found.points[:, :2] - [1000.31, 0.43]).T).min() == pytest.approx(0.004, rel=1e-5)


def test_scattered_walls_are_cut_and_do_not_multiply_the_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(meshing, "_MOST_ADDED_NODES", 0)
    corners = [(0.1 + 0.13 * n, 0.07 + 0.17 * n, 0.9 - 0.19 * n) for n in range(5)]
    shapes = {
        f"s{n}": f"cuboid: {{low: {list(at)}, high: {[each + 0.01 for each in at]}}}" for n, at in enumerate(corners)
    }
    found = measured(tmp_path, CUBE, 5, shapes=as_section(shapes), domain=" - ".join(["box", *shapes]))
    assert found.kind == "tetra"
    assert (1 - found.volumes.sum(), found.area() - 6) == pytest.approx((5e-6, 30e-4), rel=1e-6)


@pytest.mark.parametrize(
    ("coordinates", "where", "volume", "area", "within"),
    [
        ({"x": [0, 1]}, "0.3001 < x < 0.3002", 1e-4, 2, FLAT),
        ({"t": [0, 2], "x": [0, 1]}, "x < 1/3", 2 / 3, 4 + 2 / 3, FLAT),
        (SQUARE, "3*x + 4*y < 1.2", 0.06, 1.2, FLAT),
        (SQUARE, "x^2 + y^2 < 0.5", pi / 8, sqrt(0.5) * (2 + pi / 2), 1e-3),
        (CUBE, "x + y + z < 0.9", 0.9**3 / 6, 0.81 * (3 + sqrt(3)) / 2, FLAT),
        (CUBE, "sqrt((x - 0.5)^2 + (y - 0.5)^2) < 0.4*z", 0.16 * pi / 3, 0.4 * pi * (0.4 + sqrt(1.16)), ROUND),
    ],
)
def test_cells_end_at_interfaces_and_know_their_region(tmp_path, coordinates, where, volume, area, within):
    regions = f"{{a: {{where: {where}, parameters: {{k: 1}}}}, b: {{parameters: {{k: 2}}}}}}"
    found = measured(tmp_path, coordinates, 14, regions=regions)
    assert found.volumes[found.regions == 0].sum() == pytest.approx(volume, rel=within)
    assert found.area(0) == pytest.approx(area, rel=within)
    sides = np.ptp(list(coordinates.values()), axis=1)
    assert found.area() == pytest.approx(2 * (sides.prod() / sides).sum())


def test_a_node_with_no_value_takes_its_limit_if_it_has_one(tmp_path):
    found = measured(tmp_path, SQUARE, 5, u="sin(x)", outputs="{mild: u/x, wild: u/x^2}")
    on_axis = found.points[:, 0] == 0
    assert found.mesh.point_data["mild"][on_axis] == pytest.approx(1)
    assert not np.isfinite(found.mesh.point_data["wild"][on_axis]).any()


def test_vectors_have_three_components_beside_the_scalars(tmp_path):
    problem = continuum("u v p", NAVIER_STOKES)
    mesh = meshio.read(export(problem, solved(problem, u="y", v="-x", p="1"), tmp_path / "flow.vtu", 3)[0])
    assert list(mesh.point_data) == ["x", "y", "u", "v", "p", "velocity"]
    assert mesh.point_data["velocity"] == pytest.approx(np.cross(mesh.points, [0, 0, 1]))
    problem = continuum("w v u", NAVIER, SOLID, figures="vectors: {displacement: [u, v, w], slope: grad(u)}")
    mesh = meshio.read(export(problem, solved(problem, u="x", v="2*y", w="3*z"), tmp_path / "solid.vtu", 3)[0])
    assert list(mesh.point_data) == ["x", "y", "z", "w", "v", "u", "displacement", "slope"]
    assert mesh.point_data["displacement"] == pytest.approx(mesh.points * [1, 2, 3])
    assert (mesh.point_data["slope"] == [1, 0, 0]).all()


def test_each_case_has_its_own_vector(tmp_path):
    problem = continuum("u v p", [*NAVIER_STOKES[:2], "u_x + v_y = q"], cases="{a: {q: 0}, b: {q: 1}}")
    solution = solved(problem)
    x, y = problem.coordinates
    solution.forms |= {"u.a": y, "v.a": x, "p.a": x, "u.b": x, "v.b": 0 * x, "p.b": x}
    both = meshio.read(export(problem, solution, tmp_path / "both.vtu", 3)[0])
    assert both.point_data["velocity.a"] == pytest.approx(both.points[:, [1, 0, 2]])
    one = meshio.read(export(problem, solution, tmp_path / "one.vtu", 3, "b")[0])
    assert one.point_data["velocity"] == pytest.approx(one.points * [1, 0, 0])


def test_too_many_tetrahedra_are_refused(tmp_path):
    with pytest.raises(BadInput, match="2 to 150"):
        measured(tmp_path, CUBE, 200, shapes=as_section(SHAPES["ball"][1]), domain="a")
    assert not list(tmp_path.iterdir())
