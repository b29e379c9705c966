"""Which problems can be stepped."""

from functools import lru_cache

import numpy as np

from pinnrun.geometry.space import Space
from pinnrun.problem.model import Problem
from pinnrun.stepping.collocated import collocated, collocation_basis
from pinnrun.stepping.form import NotSteppable, form_of
from pinnrun.stepping.immersed import weak_form
from pinnrun.stepping.meshing import CELLS_ON_A_SHAPE, first_edges

# A gap is thin below so many of the first cells, and a slot if it goes on for these multiples of its width.
_THIN, _ALONG = 1.5, np.array([1.0, 1.75, 2.5])
_OUTLINE_NODES, _GAPS_TRIED = 4000, 60


@lru_cache(maxsize=8)
def why_not_stepped(problem: Problem) -> str | None:
    try:
        form = form_of(problem)
        if problem.space.is_box:
            collocated(form, collocation_basis(form, first_edges(form), 4))
        else:
            weak_form(form)
            if _has_slot(problem.space):
                return "its shape has a thin slot, across which splines would join its two sides"
    except NotSteppable as error:
        return str(error)
    return None


def _has_slot(space: Space) -> bool:
    positions, _, normals = space.place("boundary").quadrature(_OUTLINE_NODES)
    widest = _THIN * (space.high - space.low).max() / CELLS_ON_A_SHAPE
    gaps = np.geomspace(1e-6 * widest, widest, _GAPS_TRIED)
    beyond = space.holds((positions[:, None] + gaps[:, None] * normals[:, None]).reshape(-1, 2)).reshape(-1, len(gaps))
    thin = beyond.any(axis=1) & ~beyond[:, 0]
    across = (gaps[beyond.argmax(axis=1), None] * normals)[thin]
    along = _ALONG[:, None, None] * across[:, ::-1] * [-1, 1]
    middles = positions[thin] + across / 3
    return any(
        (~space.holds((middles + side * along).reshape(-1, 2))).reshape(len(_ALONG), -1).all(0).any()
        for side in (1, -1)
    )
