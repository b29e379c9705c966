"""The five problems in JAX, as jinns and scimba both get them. A point is (x, t) or (x, y)."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.race import truths

Field = Callable[[Array], Array]


@dataclass(frozen=True)
class Condition:
    """The values that some of the fields take at some points."""

    points: np.ndarray
    fields: slice
    values: np.ndarray


@dataclass(frozen=True)
class Problem:
    """`place` maps the unit square into the domain. In time, the first condition is the initial one."""

    fields: int
    features: Field
    equations: Callable[[Field, Array], Array]
    place: Callable[[np.ndarray], np.ndarray]
    conditions: tuple[Condition, ...]


def _slope(field: Field, axis: int) -> Field:
    return lambda point: jax.jvp(field, (point,), (np.eye(2)[axis],))[1]


def _along(field: Field, point: Array, axis: int) -> tuple[Array, Array, Array]:
    """The value and two derivatives in one forward pass, which compiles and runs faster than a Hessian."""
    direction = np.eye(2)[axis]
    (value, slope), (_, bend) = jax.jvp(lambda at: jax.jvp(field, (at,), (direction,)), (point,), (direction,))
    return value, slope, bend


def _line(start: tuple[float, float], end: tuple[float, float], count: int) -> np.ndarray:
    return np.linspace(start, end, count)


def _given(points: np.ndarray, truth: Callable[[np.ndarray], np.ndarray], fields: slice = np.s_[:]) -> Condition:
    return Condition(points, fields, truth(points)[:, fields])


def _box(low: tuple[float, float], high: tuple[float, float]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda unit: low + unit * np.subtract(high, low)


def _outline(low: tuple[float, float], high: tuple[float, float], count: int) -> np.ndarray:
    corners = [low, (high[0], low[1]), high, (low[0], high[1]), low]
    return np.concatenate([_line(corners[side], corners[side + 1], count + 1)[1:] for side in range(4)])


def burgers(duration: float) -> Problem:
    def equations(field: Field, point: Array) -> Array:
        u, u_x, u_xx = _along(field, point, 0)
        return _slope(field, 1)(point) + u * u_x - truths.BURGERS_NU * u_xx

    walls = np.concatenate([_line((x, 0), (x, duration), 40) for x in (-1, 1)])
    conditions = (
        _given(_line((-1, 0), (1, 0), 120), lambda points: -np.sin(np.pi * points[:, :1])),
        _given(walls, lambda points: np.zeros((len(points), 1))),
    )
    scale, shift = np.array([1, 2 / duration]), np.array([0, 1])
    return Problem(1, lambda point: point * scale - shift, equations, _box((-1, 0), (1, duration)), conditions)


def _periodic(wavenumber: float, duration: float) -> Field:
    def features(point: Array) -> Array:
        angle = wavenumber * point[0]
        return jnp.stack([jnp.cos(angle), jnp.sin(angle), 2 * point[1] / duration - 1])

    return features


def allen_cahn(duration: float) -> Problem:
    def equations(field: Field, point: Array) -> Array:
        u, _, u_xx = _along(field, point, 0)
        return _slope(field, 1)(point) - truths.ALLEN_CAHN_NU * u_xx - 5 * u + 5 * u**3

    start = _given(_line((-1, 0), (1, 0), 400), lambda points: points[:, :1] ** 2 * np.cos(np.pi * points[:, :1]))
    return Problem(1, _periodic(np.pi, duration), equations, _box((-1, 0), (1, duration)), (start,))


def convection(duration: float) -> Problem:
    def equations(field: Field, point: Array) -> Array:
        return jax.jvp(field, (point,), (np.array([1, 1 / truths.SPEED]),))[1]

    start = _given(_line((0, 0), (2 * np.pi, 0), 64), lambda points: np.sin(points[:, :1]))
    return Problem(1, _periodic(1, duration), equations, _box((0, 0), (2 * np.pi, duration)), (start,))


def kirsch(_: float) -> Problem:
    def equations(field: Field, point: Array) -> Array:
        (stress, by_x, by_xx), (_, by_y, by_yy) = (_along(field, point, axis) for axis in range(2))
        (x, y), (radial, hoop, shear), laplacian = point, stress, by_xx + by_yy
        outward, around = x * by_x + y * by_y, x * by_y - y * by_x
        balances = outward[0] + around[2] + radial - hoop, outward[2] + around[1] + 2 * shear
        # Each is multiplied by the power of r that frees it of a length, so they weigh alike everywhere.
        return jnp.stack([*balances, (laplacian[0] + laplacian[1]) * (point @ point) / 4])

    def polar(point: Array) -> Array:
        inverse = jax.lax.rsqrt(point @ point)
        return jnp.append(point * inverse, 2 * inverse - 1.2)

    def place(unit: np.ndarray) -> np.ndarray:
        """Even in the logarithm of r, so closer at the hole."""
        angle = 2 * np.pi * unit[:, 1]
        direction = np.column_stack([np.cos(angle), np.sin(angle)])
        return direction * (3 / np.abs(direction).max(1, keepdims=True)) ** unit[:, :1]

    hole = _given(place(_line((0, 0), (0, 1), 64)), truths.kirsch, np.s_[::2])
    return Problem(3, polar, equations, place, (hole, _given(_outline((-3, -3), (3, 3), 20), truths.kirsch)))


def kovasznay(_: float) -> Problem:
    def equations(field: Field, point: Array) -> Array:
        (flow, by_x, by_xx), (_, by_y, by_yy) = (_along(field, point, axis) for axis in range(2))
        carried = flow[0] * by_x + flow[1] * by_y - truths.KOVASZNAY_NU * (by_xx + by_yy)
        return jnp.stack([carried[0] + by_x[2], carried[1] + by_y[2], by_x[0] + by_y[1]])

    low, high = (-0.5, -0.5), (1, 1.5)
    conditions = (
        _given(_outline(low, high, 30), truths.kovasznay, np.s_[:2]),
        _given(_line((1, -0.5), high, 30), truths.kovasznay, np.s_[2:]),
    )
    middle, half = np.add(high, low) / 2, np.subtract(high, low) / 2
    return Problem(3, lambda point: (point - middle) / half, equations, _box(low, high), conditions)


# Each takes the duration of one window of time.
PROBLEMS = {each.__name__: each for each in (burgers, allen_cahn, convection, kirsch, kovasznay)}
