"""Products and factors of dense matrices.

On a CPU they go to the BLAS of NumPy and SciPy, which on AMD's processors is two or three times as fast as torch's.
Its own threads would spin on cores that torch needs next, so any work is shared out here.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch
from scipy.linalg import blas, lapack
from torch import Tensor

from pinnrun.cancellation import cancellation_point

# Narrow bands share out evenly, and wide ones multiply faster.
_BAND = 512
# The multiplications that are worth waking other threads for, and the most between two chances to cancel.
_WORTH_SHARING, _MOST_AT_ONCE = 3e7, 5e10


def add_gram(gram: Tensor, piece: Tensor) -> None:
    """Add piece @ piece.T to the lower triangle, which is all that Cholesky's method reads."""
    for part in piece.split(max(int(_MOST_AT_ONCE / max(len(piece), 1) ** 2), 1), dim=1):
        cancellation_point()
        part = part.to(gram.dtype).contiguous()
        if not part.numel():
            continue
        if gram.device.type != "cpu":
            gram.addmm_(part, part.T)
        elif torch.get_num_threads() == 1 or len(part) * part.numel() / 2 < _WORTH_SHARING:
            out, rows = gram.numpy(), part.numpy()
            blas.get_blas_funcs("syrk", [out])(1.0, rows.T, 1.0, out.T, trans=1, overwrite_c=True)
        else:
            _in_bands(gram.numpy(), part.numpy(), torch.get_num_threads())


def cholesky(gram: Tensor) -> Tensor | None:
    """The lower factor, or None where rounding leaves the matrix indefinite."""
    cancellation_point()
    if _is_alone(gram):
        factor, failed = lapack.dpotrf(gram.numpy().T)
        # It does not notice a NaN.
        return None if failed or not np.isfinite(factor.diagonal()).all() else torch.from_numpy(factor.T)
    factor, failed = torch.linalg.cholesky_ex(gram)
    return None if failed else factor


def substituted(factor: Tensor, columns: Tensor) -> Tensor:
    """The inverse of a lower factor, times many columns."""
    cancellation_point()
    if _is_alone(factor):
        return torch.from_numpy(blas.dtrsm(1.0, factor.numpy().T, columns.numpy().T, side=1).T)
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def _is_alone(matrix: Tensor) -> bool:
    """With more threads, torch's own routine is the faster."""
    return matrix.device.type == "cpu" and matrix.dtype == torch.float64 and torch.get_num_threads() == 1


def _in_bands(gram: np.ndarray, rows: np.ndarray, threads: int) -> None:
    def add(start: int) -> None:
        band = slice(start, start + width)
        gram[band, :start] += rows[band] @ rows[:start].T
        gram[band, band] += rows[band] @ rows[band].T

    width = min(_BAND, max(len(rows) // (2 * threads) + 1, 64))
    list(_pool(threads).map(add, reversed(range(0, len(rows), width))))


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)
