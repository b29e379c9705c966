"""NumPy, SciPy and torch each have a pool of threads. An idle pool spins for a while, on cores that another needs."""

import contextlib
from functools import cache

import scipy.linalg  # noqa: F401  Its own BLAS must be loaded to be found.
from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    # A BLAS that runs on OpenMP may be torch's own, or share its pool.
    return ThreadpoolController().select(threading_layer="pthreads")


def only_torch_threaded() -> contextlib.AbstractContextManager[object]:
    """NumPy and SciPy get one thread. Their matrices here are too small to gain from more."""
    return _pools().limit(limits=1)
