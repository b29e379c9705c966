"""The terms on which every contestant runs one problem."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Its `curve` holds pairs of seconds and error.
Result = dict[str, Any]
PEERS = ("jinns", "scimba")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# These more than halve the compiling of a step, whose own time goes mostly to matrix products that they leave alone.
_XLA_FLAGS = (
    "--xla_backend_optimization_level=1 --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
)


@dataclass(frozen=True)
class Heat:
    """`python` is the interpreter of all but pinnrun."""

    problem: str
    cap: float
    folder: Path
    python: str

    @property
    def truth(self) -> Path:
        return self.folder / "truth.npz"

    @property
    def patience(self) -> float:
        """The seconds after which a process is taken to hang."""
        return 2 * self.cap + 120

    def result(self, contestant: str) -> Path:
        return self.folder / f"{contestant}.json"


def keep_to_one_core() -> None:
    """Every process that this one starts inherits the core and the settings. XLA counts its threads by the cores."""
    os.environ.update(dict.fromkeys(_THREADS, "1"))
    os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu", XLA_FLAGS=_XLA_FLAGS, DDE_BACKEND="pytorch")
    # Each run is a first run, whatever the user's own JAX keeps on disk.
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process, so jinns and scimba may use several cores.", file=sys.stderr)
