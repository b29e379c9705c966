"""What the solvers share: a sparse solve, the form of an answer, and the measure in which two are compared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import splu

Fields = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Answer:
    """`at` gives each field at points [count, coordinates]. `size` is the number of unknowns."""

    at: Callable[[np.ndarray], Fields]
    outputs: Mapping[str, float]
    size: int


def solve_in_order(matrix: csr_matrix, load: np.ndarray) -> np.ndarray:
    """SuperLU in a minimum-degree order with no pivoting, which is several times quicker here than its defaults."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(load)


def errors(found: Fields, true: Fields, up_to_constant: tuple[str, ...]) -> dict[str, float]:
    """Each field's RMS error over its RMS variation, which is the measure of `tolerance`."""
    gaps = {name: found[name] - values for name, values in true.items()}
    gaps |= {name: gaps[name] - gaps[name].mean() for name in up_to_constant}
    return {name: float(np.sqrt(np.mean(gap**2)) / np.std(true[name])) for name, gap in gaps.items()}
