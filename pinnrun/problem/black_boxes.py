"""What must be found by trial of a Python function that is not a formula: its jumps, and its narrow features."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.geometry.roots import lattice
from pinnrun.problem.continuity import find_jump, is_slope_of
from pinnrun.problem.interpolation import Grid
from pinnrun.problem.model import Problem
from pinnrun.problem.probes import probes
from pinnrun.problem.symbols import DOMAIN, Nonlocal
from pinnrun.problem.user_functions import Call, UserFunction

# The nodes along each axis of a scan, for one, two and three arguments.
SCANS = (100_001, 501, 65)
_LINES = 4
# An argument that holds a field may take any value, so it is tried over all sizes.
_ANY = np.geomspace(1e-6, 1e6, 2000)


def check_calls(problem: Problem, say: Callable[[str], None]) -> None:
    calls = sp.Tuple(*problem.expressions(), *problem.inputs, *(each.basis for each in problem.enrichment)).atoms(Call)
    for call in sorted(calls, key=sp.default_sort_key):
        site, function = probes(problem, DOMAIN), call.function
        given = [site.values(each) if _is_known(problem, each) else None for each in call.args]
        table = np.array([np.linspace(0.5, 1.5, len(site.points)) if each is None else each for each in given])
        _check_pointwise(function, table)
        for orders, axis in _lower(call.orders):
            _check_derivative(function, orders, axis, table, given[axis] is not None)
        # Training and the estimate take one more derivative, along an argument that is sought. That may jump.
        for axis in (axis for axis, each in enumerate(given) if each is None):
            _check_derivative(function, call.orders, axis, table, known=False, may_jump=True)
        known = sum(each is not None and bool(np.ptp(each)) for each in given)
        scan = "it is not scanned for narrow features"
        if 0 < known <= len(SCANS):
            scan = f"a feature narrower than {1 / (SCANS[known - 1] - 1):.0e} of its range can be missed"
        say(f"functions.{function.name}: it is not a formula" + f", so {scan}" * bool(known))


@lru_cache(maxsize=16)
def scanned(function: UserFunction, orders: tuple[int, ...], ranges: tuple[tuple[float, float] | float, ...]) -> Grid:
    """On a fine grid of those arguments that have a range. Each other one has a value."""
    spans = [each for each in ranges if isinstance(each, tuple)]
    axes = [np.linspace(*each, SCANS[len(spans) - 1]) for each in spans]
    points = lattice(axes)
    columns = iter(points.T)
    values = function.values(orders, *(next(columns) if isinstance(each, tuple) else each for each in ranges))
    # The interpolant divides by slopes, and those of a far tail would overflow.
    return Grid(points, np.where(np.isfinite(values) & (np.abs(values) > 1e-200), values, 0), axes)


def _is_known(problem: Problem, argument: sp.Expr) -> bool:
    given = argument.free_symbols <= {*problem.coordinates, *problem.region_parameters}
    return given and not argument.has(AppliedUndef, Nonlocal)


def _lower(orders: Sequence[int]) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each derivative on the way to this one, and the axis along which the next is taken."""
    reached = [0] * len(orders)
    for axis in np.repeat(np.arange(len(orders)), orders).tolist():
        yield tuple(reached), axis
        reached[axis] += 1


def _check_pointwise(function: UserFunction, table: Array) -> None:
    plain = (0,) * len(table)
    whole, some = function.values(plain, *table), function.values(plain, *table[:, ::-3])
    if not np.allclose(whole[::-3], some, 1e-4, 1e-5 * np.abs(np.nan_to_num(whole)).max(), equal_nan=True):
        raise BadInput(
            f"functions.{function.name}: its value at a point changes from call to call, or with the other points. "
            "Take no mean, maximum or sum over the points, and draw no random numbers."
        )


def _check_derivative(
    function: UserFunction, orders: tuple[int, ...], axis: int, table: Array, known: bool, may_jump: bool = False
) -> None:
    higher = tuple(each + (index == axis) for index, each in enumerate(orders))
    edges = np.linspace(table[axis].min(), table[axis].max(), 2001) if known else np.r_[-_ANY[::-1], _ANY]

    def along(own: tuple[int, ...], point: Array, values: Array) -> Array:
        return function.values(own, *point[:axis], values, *point[axis + 1 :])

    for point in table.T[: _LINES if len(table) > 1 else 1]:
        value, slope = partial(along, orders, point), partial(along, higher, point)
        if not is_slope_of(value, slope, edges):
            raise BadInput(
                f"functions.{function.name}: the problem differentiates it, and autograd does not give its slope. "
                "Compute it in torch throughout, with no detach() and no NumPy."
            )
        if not may_jump and (place := find_jump(value, slope, edges)) is not None:
            what = "it" if not any(orders) else f"its derivative of order {sum(orders)}"
            raise BadInput(
                f"functions.{function.name}: {what} jumps where argument {axis + 1} is {place:.6g}, and the problem "
                "differentiates across that. Smooth it, or give each side a region."
            )
