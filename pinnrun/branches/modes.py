"""The mode that an eigenproblem should return: the one nearest its eigenvalue's guess, or most like its fields'."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import qr
from scipy.optimize import least_squares

from pinnrun.arrays import Array
from pinnrun.branches.choice import Choice, Sampler
from pinnrun.branches.form import Eigenproblem
from pinnrun.branches.held import guessed_coefficients, upward
from pinnrun.branches.spectrum import Eigenvalue, Neighbourhood, Spectrum
from pinnrun.loss.collocation import collocation_sets
from pinnrun.loss.scales import Scales
from pinnrun.loss.windows import time_range
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import Rows, System, plain_rows
from pinnrun.sampling.sobol import even_points

# A mode that must be this many times larger than another to meet the same condition has a node there.
_NODE = 3e3
# Modes are about orthogonal, so no other can be as like the guess as one whose cosine with it is this.
_ALIKE = 0.71
# Two modes of one size are √2 times that size apart.
_RADIUS = 0.3
# So many neighbours are named, of those whose doubt is below this share of their size.
_NEIGHBOURS, _SURE = 4, 0.05
# A mode whose eigenvalue is within this share costs too little residual for training to keep it out of the answer.
_CLOSE = 1e-4
_MOST_RESIZINGS = 12


def chosen_mode(eigenproblem: Eigenproblem, engine: Engine, scales: Scales) -> Choice:
    return _Modes(engine, eigenproblem, scales).choice()


class _Modes:
    def __init__(self, engine: Engine, eigenproblem: Eigenproblem, scales: Scales) -> None:
        self.engine, self.eigenproblem, self.unknown = engine, eigenproblem, eigenproblem.eigenvalue
        self.spectrum, self.sampler = Spectrum(eigenproblem, scales), Sampler(engine, scales.scales)
        self._parts = max(len(each.components) for each in engine.problem.fields)
        self.guess = self.sampler.guess()
        self.basis, self.sized = cache(self._basis), cache(self._sized)

    def choice(self) -> Choice:
        near = self.spectrum.near(self.unknown.guess, self._nearest, guessed_coefficients if self.guess else None)
        nearest, near = near.picked, self._around_guess(near) if self.guess else near
        if (chosen := near.picked) is None or (coefficients := self.sized(chosen)) is None:
            return Choice(remarks=(f"No real eigenvalue {self.unknown.name} was found near its guess.",))
        gaps = {each: abs(each.value - chosen.value) for each in near.found if each is not chosen}
        others, mode = sorted(gaps, key=gaps.__getitem__), self.spectrum.function(chosen, coefficients)
        size = max(abs(each.value) for each in (chosen, *others[:2]))
        remarks = list(self._remarks(chosen, nearest, others))
        if not near.complete:
            remarks.append("Nearer eigenvalues may have been missed, as their modes are too fine for the search.")
        return Choice(
            solution=mode,
            name=f"the mode with {self.unknown.name} = {_written(chosen)}",
            radius=_RADIUS * self.sampler.size(self.sampler.values(mode)),
            # The fields tell a close pair apart, even where training leaves the eigenvalue less sure than their gap.
            gap=max(min(gaps.values(), default=math.inf) / 2, 0.01 * size),
            remarks=tuple(remarks),
            pins=self._pins([chosen, *(each for each in others if gaps[each] < _CLOSE * size)], mode),
        )

    def _around_guess(self, near: Neighbourhood) -> Neighbourhood:
        """That of the mode most like the fields' guess, given that of the eigenvalue's."""
        if self._likeness(near.picked) >= _ALIKE:
            return near
        likest = self._likest(near.found)
        alike = likest is not None and self._likeness(likest) >= _ALIKE
        centre = likest.value if likest and alike else self.spectrum.rayleigh_quotient(guessed_coefficients)
        other = self.spectrum.near(centre, self._likest, guessed_coefficients)
        return other if self._likeness(other.picked) > 1.01 * self._likeness(near.picked) else near

    def _pins(self, eigenvalues: Sequence[Eigenvalue], mode: Approximation) -> tuple[tuple[float, ...], ...]:
        """Points whose values tell the modes apart best, the largest first. They would fight a complex mode's phase."""
        table = np.concatenate([self.basis(each)[1] for each in eigenvalues]) / self.sampler.scales
        if len(table) == 1 or self._parts > 1:
            return ()
        # The values of a field that is known up to a constant say nothing.
        table[:, self.sampler.free[:, 0]] = 0
        best = qr(table.reshape(len(table), -1), mode="r", pivoting=True)[1][: len(table)]
        values, points = self.sampler.values(mode), self.sampler.points
        best = sorted(best, key=lambda index: -abs(values / self.sampler.scales).flat[index])
        return tuple((float(k // len(points)), float(values.flat[k]), *points[k % len(points)].tolist()) for k in best)

    def _remarks(self, chosen: Eigenvalue, nearest: Eigenvalue | None, others: list[Eigenvalue]) -> Iterator[str]:
        name, guess = self.unknown.name, self.unknown.guess
        text = f"Of the eigenvalues found, {name} = {_written(chosen)} is the nearest to its guess of {guess:g}."
        if nearest is not None and abs(nearest.value - chosen.value) > nearest.doubt + chosen.doubt:
            text = (
                f"The fields' guess picked the mode with {name} = {_written(chosen)}. "
                f"The eigenvalue nearest to its own guess of {guess:g} is {_written(nearest)}."
            )
        sure = [each for each in others if each.doubt < _SURE * abs(each.value or chosen.value)]
        named = sorted(sure[:_NEIGHBOURS], key=lambda each: each.value) if self.spectrum.is_exact else []
        if named:
            text += f" Neighbours: {', '.join(map(_written, named))}."
        yield text
        allowed = self._allowed([chosen, *others])
        terms = " and ".join(term.name for term in self.eigenproblem.sizes)
        for each in named:
            if each not in allowed and abs(each.value - guess) < abs(chosen.value - guess):
                yield f"{name} = {_written(each)} is nearer, but no multiple of its mode meets `{terms}`."
        # A complex mode times i is the same mode.
        if (count := len(self.basis(chosen)[0]) // self._parts) > 1:
            which = "most like the guess" if self.guess else "one of many, and a field's `guess` picks another"
            yield (
                f"The eigenvalue is degenerate, to within {chosen.doubt:.0e}: {count} modes have it, and so does any "
                f"mix of them. The answer's mix is {which}."
            )

    def _nearest(self, found: Sequence[Eigenvalue]) -> Eigenvalue | None:
        """Of two that are as near, such as the loads ±k, the higher."""
        guess = self.unknown.guess
        return min(self._allowed(found), key=lambda each: abs(each.value - each.doubt - guess), default=None)

    def _likest(self, found: Sequence[Eigenvalue]) -> Eigenvalue | None:
        return max(self._allowed(found), key=self._likeness, default=None)

    def _likeness(self, eigenvalue: Eigenvalue | None) -> float:
        return 0.0 if eigenvalue is None else float(np.linalg.norm(self._projection(eigenvalue)[1]))

    def _allowed(self, found: Sequence[Eigenvalue]) -> list[Eigenvalue]:
        """Those that have a mode of the size that the problem asks for."""
        norms = {each: np.linalg.norm(sized) for each in found if (sized := self.sized(each)) is not None}
        return [each for each, norm in norms.items() if norm < _NODE * min(norms.values())]

    def _basis(self, eigenvalue: Eigenvalue) -> tuple[Array, Array]:
        """Of its modes: their coefficients, and their values, which are orthonormal in the fields' scales."""
        values = np.array([self.sampler.values(self.spectrum.function(eigenvalue, each)) for each in eigenvalue.modes])
        scaled = (values / self.sampler.scales).reshape(len(values), -1)
        mixes, sizes, _ = np.linalg.svd(scaled / math.sqrt(scaled.shape[1]), full_matrices=False)
        mixes = (mixes / sizes).T[sizes > 1e-3 * sizes[0]]
        return np.tensordot(mixes, np.array(eigenvalue.modes), 1), np.tensordot(mixes, values, 1)

    def _projection(self, eigenvalue: Eigenvalue) -> tuple[Array, Array]:
        """The mix of its modes that is most like the guess, and its values over the guess's norm."""
        assert self.guess is not None
        guess, given = self.guess
        table, wanted = self.basis(eigenvalue)[1] * given / self.sampler.scales, (guess / self.sampler.scales).ravel()
        table = table.reshape(len(table), -1).T
        mix = np.linalg.lstsq(table, wanted / (np.linalg.norm(wanted) or 1), rcond=1e-3)[0]
        return mix, table @ mix

    def _sized(self, eigenvalue: Eigenvalue) -> Array | None:
        """The coefficients of a mode that meets the terms which fix its size, if there is one."""
        modes = self.basis(eigenvalue)[0]
        guided = self.guess is not None and self._likeness(eigenvalue) > 0.01
        mix = self._projection(eigenvalue)[0] if guided else upward(eigenvalue.discrete, modes)
        mix, model = mix / np.linalg.norm(mix), self.spectrum.function(eigenvalue, modes[0]).model
        vectors = np.array([self.spectrum.function(eigenvalue, each).vector.numpy() for each in modes])
        system = System.build(self.engine, model, self._size_rows(), Mode(detail=3))

        def rows(mix: Array) -> Array:
            return system.plain(self.engine.tensor(mix @ vectors)).cpu().numpy()

        # The size is found to within a factor first, since the units may put it anywhere.
        wanted, size = np.linalg.norm(rows(0 * mix)), 1.0
        for _ in range(_MOST_RESIZINGS):
            if not (reached := np.linalg.norm(rows(size * mix) - rows(0 * mix))) > 0 or 0.5 < wanted / reached < 2:
                break
            size *= math.sqrt(wanted / reached)
        # A real mode keeps its mix, and a complex one may have to turn its phase.
        frame = size * (np.eye(len(mix)) if self._parts > 1 else mix[None])
        for sign in (1, -1) if wanted and np.isfinite(rows(size * mix)).all() else ():
            found = least_squares(lambda x: rows(x @ frame) / wanted, sign * frame @ mix / size, max_nfev=30)
            if np.linalg.norm(found.fun) < 1e-3:
                return np.tensordot(found.x @ frame, modes, 1)
        return None

    def _size_rows(self) -> list[Rows]:
        problem = replace(self.engine.problem, terms=self.eigenproblem.sizes)
        sets = collocation_sets(problem, *time_range(problem))
        sites = [even_points(each.ground, 1, np.random.default_rng(0))[0] for each in sets]
        return [plain_rows(each.expressions, at.points, at.normals) for each, at in zip(sets, sites, strict=True)]


def _written(eigenvalue: Eigenvalue) -> str:
    """With the digits that are sure. The doubt is a residual, and the error itself is far smaller."""
    digits = math.log10(abs(eigenvalue.value) / eigenvalue.doubt) + 1 if eigenvalue.value else 0
    return f"{eigenvalue.value:.{min(max(int(digits), 3), 9)}g}"
