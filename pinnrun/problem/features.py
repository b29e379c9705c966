"""The pieces and narrow peaks of a problem's expressions, found from interval bounds, so that none is too small."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest
from itertools import chain, islice

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import hull, meet, touching, widths
from pinnrun.problem.candidates import PEAK, PIECE, Candidates
from pinnrun.problem.model import Problem
from pinnrun.problem.paving import Part, Paving
from pinnrun.problem.sets import Region, Set, all_of
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE, REGION

# With less than this share of its place, a feature gets only a handful of a thousand even points.
SMALL = 0.02
# A part with more than this share of a box that it spans is the background of other parts.
_MOST_OF = 0.9
# Slivers are sought among so many pieces, and between so many pairs of them.
_MOST_PAIRED, _MOST_PAIRS = 512, 128

Constants = tuple[tuple[sp.Expr, float], ...]


@dataclass(frozen=True, eq=False)
class Feature:
    """One connected piece or peak of a term. `low` and `high` bound it along every coordinate of the problem.

    `boxes` [count, 2, coordinates] cover it more closely where it is thin and oblique, curved or moving.
    `small` says that even points could miss or starve it. A small one takes about the share `filled` of its boxes.
    """

    term: str
    kind: str
    low: Array
    high: Array
    boxes: Array
    small: bool
    filled: float = 1.0


@dataclass(frozen=True, eq=False)
class _Found:
    where: Set
    kind: str
    part: Part


def features(problem: Problem) -> tuple[Feature, ...]:
    """Those of every term, and each small place or region, under its name."""
    return (*features_of_terms(problem), *features_of_places(problem), *features_of_regions(problem))


def features_of_terms(problem: Problem, values: Mapping[str, float] | None = None) -> tuple[Feature, ...]:
    """An unknown constant is taken at its entry in `values`, or else at its guess."""
    by_term = (_of(problem, term.name, term.place, term.residuals, values or {}) for term in problem.terms)
    return tuple(chain.from_iterable(by_term))


def moved_by_unknowns(problem: Problem) -> bool:
    """Whether an unknown constant places or shapes some feature."""
    other = {each.name: 1.01 * each.guess or 1e-6 for each in problem.unknowns}
    first, second = ([each.boxes.tobytes() for each in features_of_terms(problem, at)] for at in ({}, other))
    return first != second


def features_in(problem: Problem, expression: sp.Expr, place: str = DOMAIN) -> tuple[Feature, ...]:
    """Those of any expression, such as an integrand, on the domain or another place. Their `term` is empty."""
    return _of(problem, "", place, (expression,), {})


@lru_cache(maxsize=16)
def features_of_places(problem: Problem) -> tuple[Feature, ...]:
    """The connected parts of the conditions' places that are small, such as a pad on a face or a pinhole."""
    space, found = problem.space, []
    for term in problem.terms:
        if space.dimension > 1 and term.place not in (DOMAIN, INITIAL, FINAL, NOWHERE):
            roots = _roots(problem, term.place)[0]
            spans = np.sort(widths(roots)[:, problem.space_axes] / (space.high - space.low))[:, 1:].prod(axis=1)
            groups = touching(roots, 1e-9 * (problem.high - problem.low))
            boxes = (hull(roots[rows]) for rows in groups if spans[rows].sum() < SMALL)
            found += [Feature(term.name, PIECE, box[0], box[1], box[None], small=True) for box in boxes]
    return tuple(found)


@lru_cache(maxsize=16)
def features_of_regions(problem: Problem) -> tuple[Feature, ...]:
    """The connected parts of each small region."""
    paving, found = Paving(problem.coordinates, {}, *_roots(problem, DOMAIN)), []
    for index, name in enumerate(problem.space.regions):
        if paving.holds(region := Region(problem, index), paving.samples).mean() < 2 * SMALL:
            found += [_feature(name, PIECE, part) for part in paving.parts(region) if part.share < SMALL]
    return tuple(found)


def _of(
    problem: Problem, term: str, place: str, expressions: tuple[sp.Expr, ...], values: Mapping[str, float]
) -> tuple[Feature, ...]:
    first, *others = (_search(problem, term, place, expressions, c) for c in _constants(problem, expressions, values))
    more = {each.boxes.tobytes(): each for each in chain.from_iterable(others)}
    for each in first:
        more.pop(each.boxes.tobytes(), None)
    return (*first, *more.values())


def _constants(problem: Problem, expressions: tuple[sp.Expr, ...], values: Mapping[str, float]) -> list[Constants]:
    """The values of the constants that can place or shape a feature: once, or for each region that differs in them."""
    shaping = _shaping(problem.coordinates, expressions)
    # One that is guessed to be zero will not stay so.
    unknown = [(each.symbol, values.get(each.name, each.guess) or 1e-30) for each in problem.unknowns if not each.of]
    unknown = [(symbol, value if symbol in shaping else 1.0) for symbol, value in unknown]
    varying = [[(each, float(v)) for v in own] for each, own in problem.region_parameters.items() if each in shaping]
    return list(dict.fromkeys((*unknown, *region) for region in zip(*varying, strict=True))) or [tuple(unknown)]


@lru_cache(maxsize=256)
def _shaping(coordinates: tuple[sp.Symbol, ...], expressions: tuple[sp.Expr, ...]) -> set[sp.Symbol]:
    """The symbols that stand beside a coordinate in some function, power or comparison, and are not mere factors."""
    nodes = sp.Tuple(*expressions).atoms(sp.Function, sp.Pow, sp.Min, sp.Max, Relational)
    beside = (each.free_symbols for each in nodes if each.has(*coordinates) and not each.is_Piecewise)
    return set().union(*beside) - {REGION}


@lru_cache(maxsize=256)
def _search(
    problem: Problem, term: str, place: str, expressions: tuple[sp.Expr, ...], constants: Constants
) -> tuple[Feature, ...]:
    paving = Paving(problem.coordinates, dict(constants), *_roots(problem, place))
    candidates = Candidates(paving)
    for expression in expressions:
        candidates.add(expression)

    def parts(sets: Iterable[tuple[Set, str]]) -> Iterator[_Found]:
        every = (_Found(where, kind, part) for where, kind in sets for part in paving.parts(where))
        return (each for each in every if _counts(problem, place, paving, each.part))

    found = _distinct(paving, parts(candidates.found.items()))
    slivers = [each for each in parts((where, PIECE) for where in _between(paving, found)) if each.part.share < SMALL]
    return tuple(_feature(term, each.kind, each.part) for each in _distinct(paving, found + slivers))


def _feature(term: str, kind: str, part: Part) -> Feature:
    if part.share < SMALL:
        return Feature(term, kind, part.box[0], part.box[1], part.cover, small=True, filled=part.filled)
    return Feature(term, kind, part.box[0], part.box[1], part.box[None], small=False)


def _roots(problem: Problem, place: str) -> tuple[Array, Array]:
    """Boxes over all coordinates that cover a place, and its share in each."""
    ground = problem.space.place(DOMAIN if place in (INITIAL, FINAL, NOWHERE) else place)
    tiles = ground.tiles()
    roots = np.tile([problem.low, problem.high], (len(tiles), 1, 1)).astype(float)
    roots[:, :, problem.space_axes] = ground.extents(tiles)
    if place in (INITIAL, FINAL):
        roots[:, :, problem.time_axis] = (problem.low if place == INITIAL else problem.high)[problem.time_axis]
    return roots, widths(tiles).prod(axis=1)


def _counts(problem: Problem, place: str, paving: Paving, part: Part) -> bool:
    """Whether a part is something in its place: not all of it, and not wholly outside the domain."""
    whole = (part.box == paving.roots).all(axis=(1, 2))
    if whole.any() and part.share > _MOST_OF * paving.shares[whole].min():
        return False
    if place not in (DOMAIN, INITIAL, FINAL) or not problem.space.dimension or part.share >= SMALL:
        return True
    near = np.vstack([part.points, part.cover[:, 0], part.cover[:, 1]])
    return bool(problem.space.contains(near[:, problem.space_axes]).any())


def _distinct(paving: Paving, found: Iterable[_Found]) -> list[_Found]:
    """Several sets can give the same part. The edges of pieces must agree exactly, and those of peaks roughly."""
    kept: list[_Found] = []
    boxes = np.empty((0, *paving.roots.shape[1:]))
    for new in sorted(found, key=lambda each: each.kind == PEAK):
        slack = (0.1 if new.kind == PEAK else 1e-9) * widths(new.part.box)
        alike = (kept[index] for index in np.flatnonzero((np.abs(boxes - new.part.box) <= slack).all(axis=(1, 2))))
        if not any(
            old.part.share <= max(1.5 * new.part.share, SMALL) and paving.holds(old.where, new.part.points).mean() > 0.7
            for old in alike
        ):
            kept.append(new)
            boxes = np.concatenate([boxes, new.part.box[None]])
    return kept


def _between(paving: Paving, found: Iterable[_Found]) -> Iterator[Set]:
    """What lies in one piece and not in another whose edge is close, as in step(x - a) - step(x - b)."""
    pieces = nlargest(_MOST_PAIRED, (each for each in found if each.kind == PIECE), key=lambda each: each.part.share)
    if len(pieces) < 2:
        return iter(())
    boxes = np.array([each.part.box for each in pieces])
    gaps = np.abs(boxes[:, None] - boxes) / np.maximum(widths(hull(paving.roots)), 1e-300)
    close = ((gaps > 1e-13) & (gaps < SMALL)).any(axis=(2, 3)) | (gaps < SMALL).all(axis=(2, 3))
    pairs = sorted(np.argwhere(close & meet(boxes, boxes)).tolist(), key=lambda pair: gaps[tuple(pair)].max())
    sets = (all_of(pieces[a].where, ~pieces[b].where) for a, b in pairs if pieces[a].where != pieces[b].where)
    return islice(dict.fromkeys(sets), _MOST_PAIRS)
