"""Whether to raise the degree of all patches. Where the residual is everywhere and smooth, cuts cost more."""

from dataclasses import replace

import numpy as np

from pinnrun.patches.newton import Solved
from pinnrun.patches.refining import worst
from pinnrun.patches.waves import unresolved_waves
from pinnrun.representation.legendre import degrees

# Degrees go in such steps, since by symmetry a field may have only even or only odd ones.
DEGREES = 2
# Smaller meshes are cheap however they are refined.
_LEAST_WEIGHTS = 5000
# The residual is everywhere if its worst patches are this share of all.
_SPREAD = 0.2
# It is smooth if the highest degrees, where it lies, are this share of those before them.
_DECAY = 0.15
# Or if the sources hold this share of its square.
_OF_SOURCES = 0.25


def worth_raising(solved: Solved) -> bool:
    if unresolved_waves(solved.linear).any(axis=1).mean() > 0.5:
        return True
    discrete, squares = solved.linear.discrete, solved.leftover.by_patch
    if discrete.size < _LEAST_WEIGHTS or worst(squares).mean() < _SPREAD:
        return False
    cells = discrete.cells
    below = (cells.degree - degrees(cells.low.shape[1], cells.degree).sum(axis=1)) // DEGREES
    sizes = np.square(solved.unknowns.coefficients / solved.linear.sizes[:, :, None]).sum(axis=1)
    ratios = np.sqrt(sizes @ (below == 0) / (sizes @ (below == 1)).clip(min=1e-300)).clip(max=1)
    return bool(np.average(ratios, weights=squares) < _DECAY) or _is_of_the_sources(solved)


def _is_of_the_sources(solved: Solved) -> bool:
    """Whether most of the residual is the sources' highest degrees. No singular edge is then to blame for it."""
    discrete = solved.linear.discrete
    if not discrete.background.alone:
        return False
    cells, whole = discrete.cells, discrete.mesh.interior.whole
    rest = replace(solved.unknowns, coefficients=np.zeros_like(solved.unknowns.coefficients))
    sources = discrete.fit(discrete.values(rest)[0][0].table.T) * solved.linear.local.factors[0][:, :, None]
    highest = degrees(cells.low.shape[1], cells.degree).sum(axis=1) > cells.degree - DEGREES
    return bool(np.square(sources[whole][:, :, highest]).sum() > _OF_SOURCES * solved.leftover.by_patch[whole].sum())
