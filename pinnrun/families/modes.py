"""Keeps to one mode of an eigenproblem over a family: the drawn member's, the same way up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.branches.form import as_eigenproblem, is_linear
from pinnrun.families.member import Member, negated
from pinnrun.families.morph import Morph
from pinnrun.families.sample import even_sample
from pinnrun.problem.family import Family

# Two members have the same mode if they are correlated this well.
_ALIKE = 0.8
# A step to a member that has another mode is halved, down to this share of the ranges.
_SHORTEST = 1 / 64


def expected_eigenvalue(members: Sequence[Member], design: Array) -> float:
    """By a plane through the nearest members, of the logarithm if they share a sign."""
    family = members[0].family
    values = np.array([each.solution.constants[family.constants[0].name] for each in members])
    gaps = family.ranges.unit(np.array([each.design for each in members])) - family.ranges.unit(design)
    weights = 1 / ((gaps**2).sum(axis=1) + 1e-12)
    nearest, one_sign = weights.argmax(), bool((values * values[0] > 0).all())
    even = np.log(values / values[0]) if one_sign else values
    slope = np.linalg.lstsq(weights[:, None] * (gaps - gaps[nearest]), weights * (even - even[nearest]), rcond=1e-6)[0]
    expected = even[nearest] - gaps[nearest] @ slope
    return float(values[0] * np.exp(expected) if one_sign else expected)


def followed(members: Sequence[Member], new: Member, morph: Morph) -> Member | Array:
    """The new member, turned over if need be. If it has another mode, a design to solve first, half way to it."""
    family = new.family
    unit, own = family.ranges.unit(np.array([each.design for each in members])), family.ranges.unit(new.design)
    nearest = int(((unit - own) ** 2).sum(axis=1).argmin())
    likeness = _correlation(members[nearest], new, morph)
    turned = likeness < 0 and _is_symmetric(family)
    if (abs(likeness) if turned else likeness) < _ALIKE and np.abs(unit[nearest] - own).max() > _SHORTEST:
        return family.ranges.designs((unit[nearest] + own) / 2)
    return Member(family, replace(new.state, sign=-1.0), new.problem) if turned else new


def _correlation(first: Member, second: Member, morph: Morph) -> float:
    reference = first.family.reference
    points = even_sample(reference)
    carried = morph.carrier(points)
    a, b = (
        np.concatenate([each.values(part, carried(each.design[None])) for part in reference.components])
        for each in (first, second)
    )
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))


def _is_symmetric(family: Family) -> bool:
    """Whether the opposite of a mode has the stated size too."""
    eigenproblem = as_eigenproblem(family.drawn)
    assert eigenproblem is not None
    sizes = [each for term in eigenproblem.sizes for each in term.residuals]
    return all(sp.expand(negated(each) - each) == 0 or is_linear(each, homogeneous=True) for each in sizes)
