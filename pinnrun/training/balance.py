"""Weights that follow the training, so that no term drowns another."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.residuals.system import System

_PROBES = 4


def _gradient_norm(system: System, vector: Tensor, rows: Tensor, random: np.random.Generator) -> float:
    return float(system.gradient(vector, 2 * system.plain(vector) * rows)[1].norm())


def _kernel_trace(system: System, vector: Tensor, rows: Tensor, random: np.random.Generator) -> float:
    """The trace of the term's neural tangent kernel JJᵀ, by Hutchinson's random signs."""
    signs = [vector.new_tensor(random.choice([-1.0, 1.0], len(rows))) for _ in range(_PROBES)]
    return float(torch.stack([system.gradient(vector, each * rows)[1].square().sum() for each in signs]).mean())


BALANCES: dict[str, Callable[[System, Tensor, Tensor, np.random.Generator], float]] = {
    "gradient_norm": _gradient_norm,
    "ntk": _kernel_trace,
}


def balanced(name: str, system: System, vector: Tensor, terms: Sequence[str], random: np.random.Generator) -> Array:
    """For each line, the sum of all terms' strengths over that of its own term. `terms` names each line's."""
    of_row = np.array(terms)[system.lines]
    strengths = {
        term: BALANCES[name](system, vector, vector.new_tensor(of_row == term), random) for term in dict.fromkeys(terms)
    }
    total = sum(strengths.values())
    # A term that is already met, or that the network cannot move, must not get an endless weight.
    return np.array(
        [total / max(strengths[term], 1e-8 * total) if total and strengths[term] else 1.0 for term in terms]
    )
