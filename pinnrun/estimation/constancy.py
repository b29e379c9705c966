"""Whether a field that hardly varies beside its scale may be taken for a constant. A scale can be far too large."""

from functools import cached_property

from pinnrun.loss.collocation import collocation_sets
from pinnrun.loss.layers import thinnest_layer
from pinnrun.loss.scales import lengths_of, probe_for, stated_ranges
from pinnrun.loss.windows import time_range
from pinnrun.problem.features import features
from pinnrun.problem.model import Field
from pinnrun.representation import fields
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine


class Constancy:
    """Few runs ask, so nothing is worked out before one does."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._span = engine, time_range(engine.problem)
        self._layered: bool | None = None

    def is_stated_to_vary(self, field: Field) -> bool:
        ranges = (self._ranges.get(fields.name_of(each), (0.0, 0.0)) for each in field.components)
        return any(high - low > 1e-12 * max(abs(low), abs(high)) for low, high in ranges)

    def may_be_local(self, model: Model) -> bool:
        """Whether a field could do all its varying in a thin layer or about a small feature."""
        if self._layered is None:
            small = any(each.small for each in features(self._engine.problem))
            self._layered = small or thinnest_layer(self._engine, model, self._span) is not None
        return self._layered

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        problem = self._engine.problem
        probe = probe_for(self._engine, collocation_sets(problem, *self._span), enriched=False)
        at_zero = probe.responses(probe.model.offsets, probe.model.scales, lengths_of(problem, *self._span), 0.0)
        return {} if problem.observations else stated_ranges(problem, at_zero)
