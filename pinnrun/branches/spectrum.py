"""The eigenvalues of an eigenproblem near some value, on patches that are refined until they tell them apart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.branches.form import Eigenproblem
from pinnrun.branches.held import Held, linearised, zeros
from pinnrun.branches.ritz import RitzPair, ritz_pairs, rough_shapes
from pinnrun.loss.scales import Scales
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.rows import Linearised
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import Nonlocal
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation

# Rounds of refinement, and the patches of all of them together.
_MOST_ROUNDS, _MOST_PATCHES = 20, 700
# Vectors of the Krylov space, for each start and besides. The nearest third of its Ritz values are looked at.
_VECTORS, _MORE_VECTORS, _MOST_STARTS = 10, 20, 7
# Least squares is blind to an eigenvalue at the very shift, and a guess is often exact. So it is off by this share.
_BESIDE = 1.37e-3
# An eigenvalue is known once its doubt is this share of the gap to the next, and of its own size, which goes by the
# number of coordinates.
_OF_GAP, _OF_SIZE = 3e-2, (1e-5, 5e-3, 1e-2)
# Eigenvalues that agree to this share of their size are not told apart. By the number of coordinates.
_SAME = (1e-9, 1e-6, 1e-4)
# Nor are those that differ by less than their doubt, up to this share.
_MOST_SAME = 2e-4
# The degree of the Taylor polynomial in the eigenvalue, for terms that are no polynomials of a lower one.
_TAYLOR = 5


@dataclass(frozen=True, eq=False)
class Eigenvalue:
    """Its `modes` are coefficients on the patches. There are several if it is degenerate within its `doubt`."""

    value: float
    doubt: float
    modes: tuple[Array, ...]
    discrete: Discrete


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The eigenvalues `found` near some value. Unless it is `complete`, there may be nearer ones than the `picked`."""

    picked: Eigenvalue | None
    found: list[Eigenvalue]
    complete: bool


Pick = Callable[[Sequence[Eigenvalue]], Eigenvalue | None]
# The coefficients of a function on any patches.
Shape = Callable[[Discrete], Array]


class Spectrum:
    """An eigenvalue that stands only in one power, as in k², is sought as that power, in which the terms are linear."""

    def __init__(self, eigenproblem: Eigenproblem, scales: Scales) -> None:
        operator, self._unknown = eigenproblem.operator, eigenproblem.eigenvalue
        self._power, operator = _without_power(operator, self._unknown.symbol)
        self._degree = _degree(operator, self._unknown.symbol)
        offsets = scales.offsets | dict.fromkeys(fields.output_names(operator)[0], 0.0)
        self.held = Held(operator, offsets, scales.scales)
        self._unit = (abs(self._unknown.guess) or scales.scales[self._unknown.name]) ** self._power
        self._parts = max(len(each.components) for each in operator.fields)

    @property
    def is_exact(self) -> bool:
        """Otherwise only the eigenvalue that was picked is right, and the others are rough."""
        return self._degree < _TAYLOR

    def rayleigh_quotient(self, shape: Shape) -> float:
        discrete, centre = self.held.first(), self._raised(self._unknown.guess)
        linear, coefficients = linearised(discrete, zeros(discrete), centre), shape(discrete)
        rows, slope = linear.rows_at(Unknowns(coefficients, np.array([centre]))), self._terms(linear)[0](coefficients)
        return self._eigenvalue(centre - rows @ slope / (slope @ slope)) or 0.0

    def near(self, centre: float, pick: Pick, shape: Shape | None) -> Neighbourhood:
        """A `shape` is sure to be seen in the modes that are found."""
        discrete, middle, axes = self.held.first(), self._raised(centre), len(self.held.problem.coordinates)
        shift, patches, block = middle + _BESIDE * self._unit, 0, self._parts + 1
        for _ in range(_MOST_ROUNDS):
            linear = linearised(discrete, zeros(discrete), shift)
            pairs = self._pairs(linear, block, shape)
            first = pairs[0].value
            size = max(abs(first), abs(pairs[min(block, len(pairs) - 1)].value - first)) or self._unit
            found = self._real(pairs, discrete, size)
            chosen = pick(found)
            own = min(pairs, key=lambda each: abs(each.value - (self._raised(chosen.value) if chosen else first)))
            gap = [*sorted(abs(each.value - own.value) for each in pairs), size, size][self._parts]
            allowed = max(min(_OF_GAP * gap, _OF_SIZE[axes - 1] * size), _SAME[axes - 1] * size / 4)
            rivals = _rivals(pairs, own, middle, shift)
            worst = max(rivals, key=lambda each: each.unresolved)
            # There may be more modes than there were starts to find them.
            hiding = chosen is not None and block <= len(chosen.modes) < _MOST_STARTS
            block += hiding
            if own.unconverged > allowed or not (self.is_exact or abs(own.value - shift) < 3 * _BESIDE * size):
                # A shift that moves toward it would lose sight of a rival that is not yet resolved.
                if all(each.unresolved <= 2 * own.doubt for each in rivals):
                    shift = own.value.real - math.copysign(max(2 * own.doubt, _BESIDE * size), own.value.real - middle)
            elif worst.unresolved <= allowed and not hiding:
                break
            if worst.unresolved > allowed:
                finer = self.held.finer(linear, Unknowns(worst.coefficients, np.array([worst.value.real])))
                if finer is None or (patches := patches + len(finer.cells)) > _MOST_PATCHES:
                    break
                discrete = finer
        return Neighbourhood(chosen, found, worst is own or worst.unresolved < max(gap, _MOST_SAME * size))

    def function(self, eigenvalue: Eigenvalue, coefficients: Array) -> Approximation:
        return self.held.function(eigenvalue.discrete, coefficients, {self._unknown.name: eigenvalue.value})

    def _pairs(self, linear: Linearised, block: int, shape: Shape | None) -> list[RitzPair]:
        starts, count = rough_shapes(linear, block), _VECTORS * block + _MORE_VECTORS * self._parts
        if shape is not None:
            starts[0] = shape(linear.discrete)
        pairs = ritz_pairs(linear, self._terms(linear), starts, count)[: count // 3]
        return [replace(each, value=linear.unknowns.raw[0] + each.value) for each in pairs]

    def _real(self, pairs: Sequence[RitzPair], discrete: Discrete, size: float) -> list[Eigenvalue]:
        """In rising order, with those that cannot be told apart as one."""
        least_doubt, widest = _SAME[len(discrete.problem.coordinates) - 1] * size, _MOST_SAME * size
        reach = max(abs(pairs[0].value - pairs[-1].value), size)
        real = [each for each in pairs if abs(each.value.imag) <= each.doubt + least_doubt < reach / 10]
        groups: list[list[RitzPair]] = []
        for pair in sorted(real, key=lambda each: each.value.real):
            last = groups[-1][-1] if groups else None
            if last is None or abs(pair.value - last.value) > min(pair.doubt, last.doubt, widest) * 2 + least_doubt:
                groups.append([])
            groups[-1].append(pair)
        found = []
        for group in groups:
            best = min(group, key=lambda each: each.doubt)
            power, doubt = best.value.real, best.doubt + least_doubt
            if (value := self._eigenvalue(power if abs(power) > min(doubt, widest) else 0.0)) is not None:
                doubt = abs(value / power / self._power) * doubt if value else doubt ** (1 / self._power)
                found.append(Eigenvalue(value, doubt, tuple(each.coefficients for each in group), discrete))
        return found

    def _raised(self, eigenvalue: float) -> float:
        """A guess may lie where its power has no value, as 0 does for 1/k."""
        power = float(np.float64(eigenvalue) ** self._power)
        return power if math.isfinite(power) else self._unit

    def _eigenvalue(self, power: float) -> float | None:
        """Of two roots, the one on the side of the guess."""
        odd, positive = self._power % 2 == 1, self._unknown.positive
        if (power < 0 and (positive or not odd)) or (power == 0 and (positive or self._power < 0)):
            return None
        return math.copysign(abs(power) ** (1 / self._power), power if odd else self._unknown.guess + 0.0)

    def _terms(self, linear: Linearised) -> list[Callable[[Array], Array]]:
        """The rows of each power of the distance from the shift, by interpolation between values of the eigenvalue."""
        # A long way is the more exact where there is only one term, and a short one where the series goes on.
        spacing = self._unit * (1e8 if self._degree == 1 else 1 if self.is_exact else 1e-2)
        nodes = np.arange(self._degree + 1)
        weights = np.linalg.inv(np.vander(nodes, increasing=True)) / spacing ** nodes[:, None]

        def term(order: int, coefficients: Array) -> Array:
            values = linear.unknowns.raw + spacing * nodes[:, None]
            return weights[order] @ [linear.rows_at(Unknowns(coefficients, value)) for value in values]

        return [partial(term, order) for order in nodes[1:]]


def _rivals(pairs: Sequence[RitzPair], own: RitzPair, middle: float, shift: float) -> list[RitzPair]:
    """Those that may be as near the middle. One that patches do not resolve seems farther away, by up to its doubt."""
    near = (each for each in pairs if abs(each.value - middle) - each.unresolved <= abs(own.value - middle))
    return [own, *(each for each in near if each.unconverged < abs(each.value - shift) / 10)]


def _without_power(problem: Problem, symbol: sp.Symbol) -> tuple[float, Problem]:
    """The one power in which the symbol stands, and the problem with the symbol in its place."""
    residuals = sp.Tuple(*(each for term in problem.terms for each in term.residuals))
    powers = [each for each in residuals.atoms(sp.Pow) if each.base == symbol and each.exp.is_number]
    if len(powers) != 1 or residuals.xreplace({powers[0]: sp.Dummy()}).has(symbol):
        return 1.0, problem
    rule = {powers[0]: symbol}
    terms = (replace(term, residuals=tuple(each.xreplace(rule) for each in term.residuals)) for term in problem.terms)
    return float(powers[0].exp), replace(problem, terms=tuple(terms))


def _degree(problem: Problem, symbol: sp.Symbol) -> int:
    residuals = [each.replace(Nonlocal, lambda inner, *_: inner) for term in problem.terms for each in term.residuals]
    for degree in range(_TAYLOR):
        if not (residuals := [differentiate(each, symbol) for each in residuals if each.has(symbol)]):
            return degree
    return _TAYLOR
