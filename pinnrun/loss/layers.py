"""Whether an equation's highest derivative is so weak that it matters only within thin layers."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.collocation import collocation_sets
from pinnrun.loss.scales import AMPLITUDE, lengths_of, probe_for
from pinnrun.loss.sensitivity import typical
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine

# Lengths to try, as shares of the usual one. At the last, the highest derivative is all that counts.
_SHARES = 10.0 ** -np.arange(0, 14, 0.25)
# A network learns a layer that is thicker than this share of the range.
_THIN = 2e-3


def thinnest_layer(engine: Engine, model: Model, span: tuple[float, float]) -> tuple[int, float] | None:
    """The axis in space and the width at which the highest derivative along it balances the rest of its equation."""
    problem = engine.problem
    sets = [each for each in collocation_sets(problem, *span) if each.place == DOMAIN]
    if not sets:
        return None
    probe, usual, found = probe_for(engine, sets, model.enriched), lengths_of(problem, *span), []

    def sizes(axis: int, share: float) -> Array:
        lengths = usual * np.where(np.arange(len(usual)) == axis, share, 1.0)
        changes = probe.responses(model.offsets, model.scales, lengths, AMPLITUDE)[0].changes
        total = sum((each * model.scales[name] for name, each in changes.items()), np.zeros((1, 1)))
        return np.array([typical(row) for row in total])

    for axis in problem.space_axes:
        for row in np.transpose([sizes(axis, share) for share in _SHARES]):
            if row.all() and np.isfinite(row).all():
                order = round(np.log(row[-1] / row[-2]) / np.log(_SHARES[-2] / _SHARES[-1]))
                # In time, a weak first derivative is only a slow drift.
                if order < 1 + (problem.time is not None):
                    continue
                highest = row[-1] * (_SHARES[-1] / _SHARES) ** order
                width = _SHARES[np.argmax(highest > 0.4 * row)] * usual[axis]
                found.append((width / (problem.high - problem.low)[axis], axis, float(width)))
    return min(found)[1:] if found and min(found)[0] < _THIN else None
