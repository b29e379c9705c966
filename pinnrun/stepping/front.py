"""What a march is asked for, and where it stands."""

from dataclasses import dataclass

from pinnrun.arrays import Array
from pinnrun.representation.knots import Basis
from pinnrun.stepping.window import Linearisation


@dataclass(frozen=True, eq=False)
class Strictness:
    """`shares` has the error that a window may have at each of some `times`, over the fields' `variations`.

    `order` is that of the splines in space, which have at most `most` coefficients. The first cells are `fineness`
    times as many as usual along each axis.
    """

    stages: int
    order: int
    most: int
    fineness: int
    times: Array
    shares: Array
    variations: Array


@dataclass(frozen=True, eq=False)
class Front:
    """`start` [orders, size] is the state at this `time`, and `length` that of the next window.

    By component, `spread` has the least and the most value so far, and `moments` the integrals over time of the mean
    and the mean square of the change from `origin`. `trend` has the lowest terms of the last window, and `rates` the
    slopes of the state at its end.

    `starved` is the integral of the squared error in space, over that allowed, in windows that could get no finer
    mesh. `fastest` is an ODE's fastest rate of decay.
    """

    time: float
    length: float
    basis: Basis
    start: Array
    origin: Array
    spread: Array
    moments: Array
    about: Linearisation | None = None
    trend: Array | None = None
    rates: Array | None = None
    starved: float = 0.0
    fastest: float = 0.0
