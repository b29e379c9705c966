"""The mathematics of patches: their polynomials, Gauss rules, sparse solve and Jacobian, and what they can solve."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from trials import prepared

from pinnrun.loss.scales import find_scales
from pinnrun.loss.windows import time_range
from pinnrun.patches.background import Background
from pinnrun.patches.boundary import elements_on
from pinnrun.patches.discrete import Unknowns
from pinnrun.patches.mesh import Mesh
from pinnrun.patches.rows import Linearised
from pinnrun.patches.rules import cut_rule, gauss
from pinnrun.patches.solvability import free_field, imbalance
from pinnrun.patches.solver import PatchSolver
from pinnrun.patches.sparse import Block, SparseRows
from pinnrun.problem import numeric
from pinnrun.problem.build import parse_expression
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.cells import Cells
from pinnrun.representation.legendre import degrees, polynomials
from pinnrun.representation.tree import Tree
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate
from pinnrun.training.architecture import model_for
from pinnrun.training.solution import as_one, real_parts

PLATE = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
equations: {heat: lap(u) = -3*exp(x)*sin(2*y)}
conditions: {xmax: dn(u) = u, rest: u = exp(x)*sin(2*y)}
exact: {u: exp(x)*sin(2*y)}
"""
DRILLED = """coordinates: {x: [0, 2], y: [0, 1]}
fields: [u]
shapes:
  hole: {disk: {center: [0.6, 0.45], radius: 0.3}}
domain: box - hole
places: {heater: ymin where x < 0.013}
equations: {heat: lap(u) = 0}
conditions: {hole: u = 1, heater: u = 2, rest: u = 0}
"""
HOLLOW = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
shapes:
  hole: {disk: {center: [0.55, 0.45], radius: 0.3}}
domain: box - hole
definitions: {potential: log((x - 0.55)^2 + (y - 0.45)^2)}
equations: {heat: lap(u) = 0}
conditions: {hole: dn(u) = -2/0.3, rest: u = potential}
exact: {u: potential}
"""
TANGLED = """coordinates: {x: [0, 1], y: [0, 1]}
periodic: [y]
fields: [u, v]
unknowns: {rate: {guess: 2, positive: true}}
regions:
  inner: {where: x < 0.4 + 0.1*sin(2*pi*y), parameters: {k: 1}}
  outer: {parameters: {k: 5}}
equations:
  first: k*lap(u) + u*v_y = rate*sin(u) + integral(u*v)
  second: lap(v) = rate^2*u_x*v + 1
conditions:
  xmin: [u = 1, v = 0]
  xmax: [dn(u) = -u^3, "v = u(0.2, 0.7)^2"]
  interface: [jump(u) = 0, jump(k*dn(u)) = v^2, jump(v) = 0, jump(dn(v)) = 0]
constraints: {size: integral(rate*u^2) = 1}
"""
FILM = """coordinates: {x: [0, 1]}
fields: [T]
parameters: {a: 0.3, w: 1e-8}
regions:
  film: {where: a < x < a + w, parameters: {k: w}}
  metal: {parameters: {k: 1}}
equations: {heat: div(k*grad(T)) = 0}
conditions: {xmin: T = 0, xmax: T = 2 - w, interface: [jump(T) = 0, jump(k*dn(T)) = 0]}
"""
LAYER = """coordinates: {x: [0, 1]}
fields: [c]
parameters: {w: 1e-5}
equations: {transport: c_x - w*c_xx = 1}
conditions: {boundary: c = 0}
"""
CANTILEVER = """coordinates: {x: [0, 30], y: [0, 1]}
fields: [u, v]
parameters: {nu: 0.3}
definitions: {sxx: (u_x + nu*v_y)/(1 - nu^2), syy: (v_y + nu*u_x)/(1 - nu^2), sxy: (u_y + v_x)/(2*(1 + nu))}
equations: {along: sxx_x + sxy_y = 0, across: sxy_x + syy_y = 0}
conditions: {xmin: [u = 0, v = 0], xmax: [sxx = 0, sxy = 1e-5], "ymin, ymax": [syy = 0, sxy = 0]}
"""
BENT = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [w]
equations: {bending: lap(lap(w)) = 4*pi^4*sin(pi*x)*sin(pi*y)}
conditions: {boundary: [w = 0, lap(w) = 0]}
exact: {w: sin(pi*x)*sin(pi*y)}
"""
WAVE = """coordinates: {x: [0, 1], t: [0, 0.05]}
periodic: [x]
fields: {psi: {complex: true}}
equations: {motion: i*psi_t + psi_xx + abs(psi)^2*psi = 0}
conditions: {initial: psi = exp(2*pi*i*x)}
exact: {psi: exp(i*(2*pi*x + (1 - 4*pi^2)*t))}
"""
INSULATED = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [T]
equations: {heat: lap(T) + 1 = 0}
conditions: {xmin: T_x = 2*y, rest: dn(T) = 0}
constraints: {level: "T(0.5, 0.5) = 0"}
"""
PAIR = """coordinates: {x: [0, 1]}
fields: {held: {}, loose: {}}
equations: {first: held_xx = 1, second: loose_xx = cos(pi*x)}
conditions: {boundary: [held = 0, loose_x = 0]}
"""


class Alone:
    """Patches with no network under them."""

    def __init__(self, text, change=lambda problem: problem):
        problem, settings = prepared(text)
        self.problem = change(problem)
        self.engine = Engine(self.problem.blind())
        model = replace(model_for(self.problem, settings, (), find_scales(self.engine, False)), subnetworks=())
        self.start = Approximation(model, torch.zeros(model.size, dtype=torch.float64))
        self.solver = PatchSolver(Background(self.engine, self.start), time_range(self.problem), None, 1e-9)

    def level(self, number):
        """Or the last, if refinement ends sooner."""
        *_, solved = itertools.islice(self.solver.levels(self.start, 40_000), number + 1)
        assert solved.converged
        return solved

    def values(self, solved, expression, points):
        answer, expressions = solved.approximation, real_parts(parse_expression(self.problem, expression, "asked"))
        return as_one(evaluate(self.engine, answer.model, answer.vector, expressions, np.array(points, float), Mode()))

    def error(self, solved):
        """Of the only field, in the measure of the tolerance."""
        problem, ((name, exact),) = self.problem, self.problem.exact.items()
        points = np.random.default_rng(0).uniform(problem.low, problem.high, (2000, len(problem.low)))
        points = points[problem.space.holds(points[:, problem.space_axes])]
        true = numeric.evaluate(problem, exact, points)
        return np.linalg.norm(self.values(solved, name, points) - true) / np.linalg.norm(true - true.mean())


def halved(tree, leaves, axis):
    return tree.split(leaves, np.full(len(leaves), axis), (tree.low + tree.high)[leaves, axis] / 2)


def grid(low, high, halvings):
    tree = Tree.of_box(low, high)
    for _, axis in itertools.product(range(halvings), range(len(low))):
        tree = halved(tree, tree.leaves, axis)
    return tree


def graded(tree, point, levels):
    for _, axis in itertools.product(range(levels), range(len(point))):
        tree = halved(tree, tree.leaf_of(np.array([point])), axis)
    return tree


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_polynomials_are_orthonormal(dimension):
    nodes, weights = (np.array(list(itertools.product(each, repeat=dimension))) for each in gauss(6))
    table = polynomials(2 * nodes - 1, 5, [(0,) * dimension])[0]
    count = math.comb(5 + dimension, dimension)
    assert table.T * weights.prod(axis=1) @ table == pytest.approx(np.eye(count), abs=1e-12)


def test_derivatives_of_the_polynomials():
    """Those of x^3 y^2, once it is written in them."""
    x, y = (points := np.random.default_rng(0).uniform(-1, 1, (60, 2))).T
    known = {(0, 0): x**3 * y**2, (1, 0): 3 * x**2 * y**2, (2, 1): 12 * x * y, (3, 2): 12 + 0 * x, (0, 6): 0 * x}
    tables = polynomials(points, 5, list(known))
    assert tables @ np.linalg.lstsq(tables[0], known[0, 0])[0] == pytest.approx(np.array([*known.values()]), abs=1e-9)
    assert (np.diff(degrees(2, 5).sum(axis=1)) >= 0).all()


def test_each_point_is_in_the_box_of_its_leaf():
    tree = graded(grid([0, -1], [2, 1], 1), [0.3, 0.4], 4)
    points = np.random.default_rng(0).uniform([0, -1], [2, 1], (500, 2))
    leaves = tree.leaf_of(points)
    assert set(leaves) <= set(tree.leaves)
    assert ((tree.low[leaves] <= points) & (points <= tree.high[leaves])).all()
    assert (tree.high - tree.low)[tree.leaves].prod(axis=1).sum() == pytest.approx(4)


@pytest.mark.parametrize(("dimension", "volume", "within"), [(2, np.pi, 1e-6), (3, 4 * np.pi / 3, 1e-4)])
def test_the_cut_rule_integrates_over_a_disk_and_a_ball(dimension, volume, within):
    tree, centre = grid([-1.2] * dimension, [1.3] * dimension, 2), np.array([0.03, -0.07, 0.11])[:dimension]
    low, high = tree.low[tree.leaves], tree.high[tree.leaves]
    rule = cut_rule(low, high, 7, lambda points, _: 1 * (np.linalg.norm(points - centre, axis=1) < 1))
    squares = np.square(rule.points - centre).sum(axis=1)
    assert rule.weights.sum() == pytest.approx(volume, rel=within)
    assert rule.weights @ squares == pytest.approx(volume * dimension / (dimension + 2), rel=within)
    assert ((low[rule.box] < rule.points) & (rule.points < high[rule.box])).all()


def test_measures_on_a_graded_tree():
    problem, _ = prepared(DRILLED)
    tree = graded(graded(grid(problem.low, problem.high, 3), [0.6, 0.15], 8), [0.013, 0], 8)
    mesh = Mesh(Engine(problem), tree, 6)
    assert mesh.interior.weights.sum() == pytest.approx(2 - 0.09 * np.pi, rel=1e-7)
    for name, length in {"hole": 0.6 * np.pi, "heater": 0.013, "rest": 5.987}.items():
        elements = elements_on(mesh, name, problem.space.place(name))
        patches = elements.patches[elements.owner]
        assert elements.weights.sum() == pytest.approx(length, rel=1e-7)
        assert (
            np.maximum(mesh.cells.low[patches] - elements.points, elements.points - mesh.cells.high[patches]).max()
            < 1e-3
        )
    # The divergence theorem, for the field (x, y).
    outline = elements_on(mesh, "boundary", problem.space.place("boundary"))
    flux = outline.weights @ (outline.points * outline.normals).sum(axis=1)
    assert flux == pytest.approx(2 * mesh.interior.weights.sum(), rel=1e-7)


@pytest.mark.parametrize(("own", "misfit"), [(7, 1), (3, 0)], ids=["each patch is fixed", "only together"])
@pytest.mark.parametrize("shared", [0, 2], ids=["plain", "bordered"])
def test_the_sparse_solve_is_least_squares(own, misfit, shared):
    """One leaf has two patches and one has none. Rows belong to one patch, to two, to three and to all."""
    chance, tree, width = np.random.default_rng(0), grid([0, 0], [1, 1], 2), 5
    leaves = np.append(tree.leaves[1:], tree.leaves[5])
    cells, count = Cells(tree, leaves, 0 * leaves, tree.low[leaves], tree.high[leaves], 1), len(leaves)
    groups = [([patch], own) for patch in range(count)] + [([each, (each + 3) % count], 3) for each in range(count)]
    groups += [([0, 7, 15], 2), (range(count), 1)]
    starts = np.cumsum([0, *(height for _, height in groups)])
    blocks = [
        Block(start, patch, chance.normal(size=(height, width)))
        for start, (patches, height) in zip(starts, groups, strict=False)
        for patch in patches
    ]
    blocks.append(replace(blocks[-1], matrix=np.ones((1, width))))
    border, dense = chance.normal(size=(starts[-1], shared)), np.zeros((starts[-1], count, width))
    for block in blocks:
        dense[block.start : block.start + len(block.matrix), block.patch] += block.matrix
    dense = np.hstack([border, dense.reshape(len(dense), -1)])
    rows = dense @ chance.normal(size=dense.shape[1]) + misfit * chance.normal(size=len(dense))
    sparse, best = SparseRows(cells, blocks, border, np.linalg.norm), np.linalg.lstsq(dense, rows)[0]
    assert sparse.jvp(best) == pytest.approx(dense @ best, abs=1e-11)
    assert sparse.solve(rows, 1e-12) == pytest.approx(best, abs=1e-6)


def test_the_jacobian_is_the_slope_of_the_rows():
    alone, chance = Alone(TANGLED), np.random.default_rng(0)
    discrete = alone.solver.discrete(grid([0, 0], [1, 1], 1), 4)
    at = Unknowns(0.1 * chance.normal(size=(len(discrete.cells), 2, discrete.cells.terms)), np.array([0.3]))
    linear, totals = Linearised(discrete, at), len(discrete.totals)
    assert totals == 3
    assert any(
        1 in discrete.cells.high[seam.patches[0], 1]
        for seam in discrete.seams
        if 0 in discrete.cells.low[seam.patches[1], 1]
    )
    # An integral or a point value is one more unknown, whose own row says how it follows from the others.
    following = linear.jacobian.border[-totals:, 1:]
    for step in (np.eye(1 + totals + discrete.size)[0], chance.normal(size=1 + totals + discrete.size)):
        step[1 : 1 + totals] -= np.linalg.solve(following, linear.jacobian.jvp(step)[-totals:])
        ahead, behind = (linear.rows_at(linear.moved(at, each * step)) for each in (1e-6, -1e-6))
        slope = (ahead - behind) / 2e-6
        for kind in (linear.low, ~linear.low):
            assert np.linalg.norm((linear.jacobian.jvp(step) - slope)[kind]) < 1e-6 * np.linalg.norm(slope[kind])


@pytest.mark.parametrize("degree", [4, 5])
def test_the_order_of_convergence(degree):
    alone = Alone(PLATE)
    errors = [alone.error(alone.solver.solve(grid([0, 0], [1, 1], n), degree, alone.start)) for n in (1, 2, 3)]
    assert -np.polyfit([1, 2, 3], np.log2(errors), 1)[0] == pytest.approx(degree + 1, abs=0.7)


def test_the_error_falls_geometrically_with_the_degree_beside_a_curved_boundary():
    alone = Alone(HOLLOW)
    errors = [alone.error(alone.solver.solve(grid([0, 0], [1, 1], 2), n, alone.start)) for n in (4, 6, 8)]
    assert errors[2] < errors[1] / 5 < errors[0] / 25
    assert errors[2] < 1e-4


@pytest.mark.parametrize(("text", "within"), [(BENT, 1e-7), (WAVE, 1e-5)], ids=["fourth order", "complex"])
def test_a_smooth_solution_on_the_first_cells(text, within):
    alone = Alone(text)
    assert alone.error(alone.level(0)) < within


def test_a_film_of_1e_8_keeps_its_resistance():
    alone, points = Alone(FILM), [[0.2], [0.3 + 0.5e-8], [0.8]]
    solved = alone.level(0)
    assert alone.values(solved, "T", points) == pytest.approx([0.2, 0.8, 1.8], abs=1e-5)
    assert alone.values(solved, "k*T_x", points) == pytest.approx(1, abs=1e-5)


def test_a_wall_layer_of_1e_5():
    alone, x = Alone(LAYER), 1 - np.geomspace(1e-7, 1, 50)
    solved = alone.level(5)
    assert alone.values(solved, "c", x[:, None]) == pytest.approx(x - np.exp((x - 1) / 1e-5), abs=1e-5)


def test_a_slender_cantilever_bends_as_a_beam():
    """P L^3 / 3 E I is 1.08. Shear adds under a thousandth, and the clamp takes some of that back."""
    alone = Alone(CANTILEVER)
    solved = alone.solver.solve_again(alone.level(3).approximation, 2)
    assert alone.values(solved, "v", [[30, 0.5]]) == pytest.approx(1.08, rel=5e-3)
    assert free_field(solved) == ""


@pytest.mark.parametrize(
    ("old", "new", "free"),
    [
        ("", "", "loose"),
        ("loose: {}", "loose: {up_to: constant}", ""),
        ("loose_x = 0", "dn(loose) = -0.01*loose", ""),
        ("held_xx = 1", "held_xx + pi^2*held = 0", "held"),
    ],
    ids=["floating", "declared", "held softly", "resonant"],
)
def test_a_free_field_is_named(old, new, free):
    text = PAIR.replace("loose_x = 0", "loose = 0") if free == "held" else PAIR
    assert free_field(Alone(text.replace(old, new)).level(0)) == free


def test_the_imbalance_is_in_proportion_to_the_net_load():
    def overheated(by):
        """The checks before training would refuse it as a file."""

        def change(problem):
            heat, *others = problem.terms
            return replace(problem, terms=(replace(heat, residuals=(heat.residuals[0] + by,)), *others))

        return imbalance(Alone(INSULATED, change).level(0))

    balanced, slight, more = map(overheated, (0, 0.01, 0.03))
    assert balanced < 1e-5 < 1e-3 < slight < 0.1
    assert more == pytest.approx(3 * slight, rel=0.2)
