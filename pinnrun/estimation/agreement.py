"""How a calibrated model agrees with its readings."""

from dataclasses import dataclass

import numpy as np

from pinnrun.estimation.calibration import Calibration

# The readings that it takes to choose a function's prior: two for each of its level, size, length and order.
READINGS_FOR_A_PRIOR = 8


@dataclass(frozen=True)
class Column:
    """One measured expression: the RMS `misfit` of its trusted readings, and the `sigma` that the ± rest on."""

    observation: str
    label: str
    misfit: float
    sigma: float
    stated: float | None
    misses: bool


@dataclass(frozen=True)
class Wild:
    """A reading in a `row` of its observation, which is off by so many `sigmas`."""

    observation: str
    label: str
    row: int
    sigmas: float
    set_aside: bool


@dataclass(frozen=True)
class Agreement:
    """`misfit` is the RMS over all, in the fields' scales. Readings are `scarce` if no ± can rest on them.

    Of very many readings only `count` are looked at. What passes for their noise `may_be_own` error of the solve.
    """

    columns: tuple[Column, ...]
    wild: tuple[Wild, ...]
    misfit: float
    count: int
    scarce: bool
    remarks: tuple[str, ...]
    may_be_own: bool

    @property
    def misses(self) -> bool:
        return any(each.misses for each in self.columns)


def agreement_of(calibration: Calibration) -> Agreement | None:
    if not calibration.finite or (noise := calibration.last.noise) is None:
        return None
    found, fit = calibration.last.weighting.measurements, calibration.last.fit
    readings, misfits = found.readings, found.by_column(fit.misfits, noise.trust)
    columns = [
        Column(each.name, each.labels[index], float(misfit), float(sigma), each.sigma[index], bool(misses))
        for (each, index), misfit, sigma, misses in zip(found.columns, misfits, noise.sigma, noise.misses, strict=True)
    ]
    wild = []
    for reading in np.flatnonzero(noise.wild)[np.argsort(-abs(fit.misfits / noise.sigma[readings.column])[noise.wild])]:
        column, robust = columns[readings.column[reading]], found.columns[readings.column[reading]][0].robust
        sigmas = float(-fit.misfits[reading] / column.sigma)
        wild.append(Wild(column.observation, column.label, int(readings.row[reading]), sigmas, robust))
    return Agreement(
        columns=tuple(columns),
        wild=tuple(wild),
        misfit=float(
            np.sqrt(np.average((misfits / found.sizes) ** 2, weights=np.bincount(readings.column, None, len(columns))))
        ),
        count=len(found),
        scarce=_is_scarce(calibration),
        remarks=tuple(f"{columns[at].observation}, {columns[at].label}: {text}" for at, text in noise.remarks),
        # Fields that follow the readings miss exact ones by what their basis lacks, which no estimate in it shows.
        may_be_own=calibration.last.bent and bool(np.any(np.isnan(readings.stated) & (misfits <= fit.floor))),
    )


def _is_scarce(calibration: Calibration) -> bool:
    fit, noise, sought = calibration.last.fit, calibration.last.noise, calibration.sought
    assert noise is not None
    if not sought.functions:
        return not noise.known
    chosen = [each for each in sought.functions.values() if each.std is None or None in each.lengths]
    left = noise.trust.sum() - fit.spent - sum(each.std is None for each in sought.constants)
    return bool(left < READINGS_FOR_A_PRIOR * len(chosen) or not (chosen or noise.known))
