"""Estimated errors in the measure of `tolerance`: each field's RMS error over its RMS variation about its mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.survey import Survey, Surveyor
from pinnrun.estimation.survey_points import measured
from pinnrun.loss.scales import Scales
from pinnrun.representation import fields
from pinnrun.representation.model import Model

# Past this error the linearisation no longer holds.
LARGEST_CREDIBLE = 0.25
# A field that varies by less than this share of its scale, and by less than its error, is constant.
_FLAT, _ROUNDING = 1e-5, 1e-12
# Where it could have a layer, its peak too must be below this share of its error.
_PEAK = 0.3
# Times surveyed in all, and at least in each window.
_TIMES, _FEWEST_TIMES = 24, 8


@dataclass(frozen=True, eq=False)
class Assessment:
    """Of answers on consecutive spans. `variations` are what each field's error is measured against."""

    answers: Sequence[Answer]
    estimates: Sequence[Estimate]
    surveys: Sequence[Survey]
    variations: dict[str, float]
    errors: dict[str, float]

    @classmethod
    def of(
        cls,
        surveyor: Surveyor,
        answers: Sequence[Answer],
        scales: Scales,
        floors: Mapping[str, float] | None = None,
        windows: int = 1,
    ) -> "Assessment":
        """A field's error is measured against at least its entry in `floors`. The answers may be some of `windows`."""
        times = max(_FEWEST_TIMES, _TIMES // max(len(answers), windows))
        surveys = [surveyor.survey(each, times) for each in answers]
        sizes = {
            name: max(
                _field_size(surveyor, answers[0].approximation.model, scales, surveys, name),
                (floors or {}).get(name, 0),
            )
            for name in measured(surveyor.problem)
        }
        errors = {
            name: _rms(surveys, name, [each.margin * each.errors[name] for each in surveys]) / size
            for name, size in sizes.items()
        }
        return cls(answers, [each.estimate for each in answers if each.estimate], surveys, sizes, errors)

    @property
    def error(self) -> float:
        return float(max(np.nan_to_num(list(self.errors.values()), nan=np.inf)))

    @property
    def noises(self) -> dict[str, float]:
        """In the same measure, what the observations' noise and the priors leave. `errors` are of the solve alone."""
        lengths = [each.durations.sum() for each in self.surveys]
        spreads = [each.spread.sizes if each.spread else {} for each in self.estimates]
        return {
            name: float(np.sqrt(np.average([each.get(name, 0.0) ** 2 for each in spreads], weights=lengths))) / size
            for name, size in self.variations.items()
        }

    @property
    def credible(self) -> bool:
        """An estimate holds if it is small, and if the residual that it does not explain is a minor or a tiny one."""
        return all(each.explained for each in self.estimates) and self.error < LARGEST_CREDIBLE


def _mean(surveys: Sequence[Survey], name: str, tables: Sequence[Array]) -> Array:
    by_time = np.concatenate([table @ each.weights[name] for each, table in zip(surveys, tables, strict=True)])
    return np.average(by_time, weights=np.concatenate([each.durations for each in surveys]))


def _rms(surveys: Sequence[Survey], name: str, tables: Sequence[Array]) -> float:
    return float(np.sqrt(_mean(surveys, name, [np.abs(table) ** 2 for table in tables])))


def variation(surveys: Sequence[Survey], name: str, tables: Sequence[Array]) -> float:
    mean = _mean(surveys, name, tables)
    return _rms(surveys, name, [table - mean for table in tables])


def _field_size(surveyor: Surveyor, model: Model, scales: Scales, surveys: Sequence[Survey], name: str) -> float:
    """A field's variation or, if it has none, its scale."""
    values, errors = [each.values[name] for each in surveys], [each.errors[name] for each in surveys]
    field = next((field for field in surveyor.problem.fields if field.name == name), None)
    if field is None:
        # A coefficient matters by its size, however little it varies.
        return _rms(surveys, name, values) or 1.0
    scale = scales.scales[fields.name_of(field.components[0])]
    corrected = [value - error for value, error in zip(values, errors, strict=True)]
    spread, noise = variation(surveys, name, corrected), _rms(surveys, name, errors)
    flat = spread <= min(_FLAT * scale, max(noise, _ROUNDING * scale))
    flat = flat and not surveyor.constancy.is_stated_to_vary(field)
    if flat and surveyor.constancy.may_be_local(model):
        # A layer has a small RMS and a large peak.
        mean = _mean(surveys, name, corrected)
        flat = max(np.abs(each - mean).max() for each in corrected) <= max(_PEAK * noise, _ROUNDING * scale)
    return scale if flat else variation(surveys, name, values) or scale
