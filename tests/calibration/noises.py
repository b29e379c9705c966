"""How often the truth lies within one and two ±, and how often an alarm is raised, for each kind of noise.

The models are linear, so nothing is trained. `python tests/calibration/noises.py [DRAWS] [WORD]`
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from pinnrun.calibration.noise import Noise, noise_of
from pinnrun.calibration.readings import Fit, Readings


@dataclass
class Calibrated:
    noise: Noise
    found: np.ndarray
    std: np.ndarray
    classical: np.ndarray
    rounds: int


def calibrate(points, design, values, sigma=np.nan, column=None, penalty=None, floor=1e-3, time_axis=0):
    """Fit, and weigh by the noise, until the weights settle. Each column is an observation."""
    column = np.zeros(len(values), int) if column is None else column
    each = np.ones(column.max() + 1)
    readings = Readings(
        column,
        np.arange(len(values)),
        points,
        time_axis,
        values,
        np.arange(len(each)),
        sigma * each,
    )
    penalty = np.zeros((design.shape[1],) * 2) if penalty is None else penalty
    weights = np.nan_to_num(readings.stated, nan=1.0)[column] ** -2
    for rounds in range(1, 13):  # noqa: B007
        inverse = np.linalg.pinv(design.T @ (weights[:, None] * design) + penalty, hermitian=True)
        influence = weights[:, None] * design @ inverse
        found = values @ influence
        noise = noise_of(readings, Fit(design @ found - values, design, weights, penalty, 0.0, floor * each))
        weights, before = noise.trust / noise.sigma[column] ** 2, weights
        if not penalty.any() and np.allclose(weights / weights.max(), before / before.max(), rtol=0.02, atol=0):
            break
        if np.allclose(weights, before, rtol=0.02, atol=0):
            break
    classical = np.linalg.norm(influence * noise.sigma[column, None], axis=0)
    return Calibrated(noise, found, np.sqrt(np.diag(noise.covariance(influence))), classical, rounds)


def rig(times, sensors=1):
    """The points and the design of a decay towards a level, whose two constants are 1."""
    t, x = (each.ravel() for each in np.meshgrid(np.linspace(0, 1, times), np.linspace(0, 1, sensors)))
    return np.column_stack([t, x]), np.column_stack([np.ones_like(t), 10 * np.exp(-3 * t) * (1 + x)])


def drifting(rng, times, length, sensors=1):
    """Of unit variance, and correlated as exp(-lag / length)."""
    decay, white = np.exp(-1 / length), rng.standard_normal((sensors, times))
    white[:, 1:] *= np.sqrt(1 - decay**2)
    return lfilter([1], [1, -decay], white).ravel()


def logged(times, errors=None, sensors=1, **options):
    """A kind of data: `errors(rng, signal)` in units of 0.1, or else independent Gaussian ones."""
    points, design = rig(times, sensors)
    signal = design.sum(axis=1)
    errors = errors or (lambda rng, signal: rng.standard_normal(len(signal)))
    return lambda rng: calibrate(points, design, np.round(signal + 0.1 * errors(rng, signal), 9), **options)


def in_a_plane(count, length):
    def draw(rng):
        points = rng.random((count, 2))
        design = np.column_stack([np.ones(count), 10 * np.sin(3 * points).prod(axis=1)])
        kernel = np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / length)
        errors = np.linalg.cholesky(kernel) @ rng.standard_normal(count)
        return calibrate(points, design, design.sum(axis=1) + 0.1 * errors, time_axis=None)

    return draw


def on_a_grid(count, length):
    points, _ = rig(count, count)
    root = np.linalg.cholesky(np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / length))
    return logged(count, lambda rng, signal: root @ white(rng, signal), count, time_axis=None)


def coarse(sigma):
    """A signal that soon stands still, rounded to a step of 1."""
    points = np.linspace(0, 1, 200)[:, None]
    design = np.column_stack([np.ones(200), 30 * np.exp(-15 * points)])

    def draw(rng):
        start = rng.random()
        return calibrate(points, design, np.round(design.sum(axis=1) + sigma * white(rng, points) + start) - start)

    return draw


def white(rng, signal):
    return rng.standard_normal(len(signal))


def spiked(count, height):
    return lambda rng, signal: white(rng, signal) + height * (rng.permutation(len(signal)) < count)


def smoothed(width):
    window = np.hanning(width) / np.linalg.norm(np.hanning(width))
    return lambda rng, signal: np.convolve(rng.standard_normal(len(signal) + width - 1), window, "valid")


def rounded(sigma, step):
    def errors(rng, signal):
        start = rng.random()
        return 10 * (step * (np.round((signal + sigma * white(rng, signal)) / step + start) - start) - signal)

    return errors


def held(count):
    return lambda rng, signal: 10 * ((signal + 0.1 * white(rng, signal))[::count].repeat(count) - signal)


KINDS = {
    **{f"Independent, {count} readings": logged(count) for count in (5, 10, 20, 100, 2000)},
    "Independent, 10 readings, sigma stated": logged(10, sigma=0.1),
    "Independent, 8 sensors of 30, sigma stated": logged(30, sensors=8, sigma=0.1),
    "Independent, 5 columns of 3": logged(3, sensors=5, column=np.arange(15) // 3),
    "Sigma stated 1.5 times too small, 20 readings": logged(20, sigma=0.1 / 1.5),
    "Sigma stated 1.5 times too small, 100 readings": logged(100, sigma=0.1 / 1.5),
    **{
        f"Correlated over {length} of {count}": logged(
            count, lambda rng, signal, length=length: drifting(rng, len(signal), length)
        )
        for count, length in ((30, 2), (100, 1), (100, 5), (800, 20), (800, 100))
    },
    "Correlated over 20 of 800, sigma stated": logged(800, lambda rng, _: drifting(rng, 800, 20), sigma=0.1),
    "Correlated over 30 of 800, under twice as much white": logged(
        800, lambda rng, signal: drifting(rng, 800, 30) / 2 + white(rng, signal)
    ),
    "Smoothed over 40 of 800": logged(800, smoothed(40)),
    "Correlated over 10, 6 sensors of 100": logged(100, lambda rng, _: drifting(rng, 100, 10, 6), 6),
    "An offset of each of 4 sensors": logged(50, lambda rng, s: white(rng, s) + rng.standard_normal(4).repeat(50), 4),
    "An offset of each of 12 sensors": logged(
        20, lambda rng, s: white(rng, s) + rng.standard_normal(12).repeat(20), 12
    ),
    "An offset of each of 6 columns": logged(
        50, lambda rng, s: white(rng, s) + rng.standard_normal(6).repeat(50), 6, column=np.arange(300) // 50
    ),
    "An error common to 6 sensors": logged(50, lambda rng, s: white(rng, s) + np.tile(rng.standard_normal(50), 6), 6),
    "An error common to 6 columns": logged(
        50, lambda rng, s: white(rng, s) + np.tile(rng.standard_normal(50), 6), 6, column=np.arange(300) // 50
    ),
    "A drift common to 6 sensors": logged(100, lambda rng, s: white(rng, s) + np.tile(drifting(rng, 100, 8), 6), 6),
    "Offsets and a common error": logged(
        50, lambda rng, s: white(rng, s) + np.tile(rng.standard_normal(50), 6) + rng.standard_normal(6).repeat(50), 6
    ),
    "Correlated over 0.1 of a square, 200 points": in_a_plane(200, 0.1),
    "Correlated over 0.1 of a square, 25 by 25": on_a_grid(25, 0.1),
    "Proportional to the value, 20 readings": logged(20, lambda rng, signal: white(rng, signal) * signal / 3),
    "Proportional to the value, 200 readings": logged(200, lambda rng, signal: white(rng, signal) * signal / 3),
    "One of 5 sensors 5 times as noisy": logged(30, lambda rng, s: white(rng, s) * np.repeat([1, 1, 1, 1, 5], 30), 5),
    "Rounded to 2 sigma": logged(200, rounded(0.1, 0.2)),
    "Rounded to 20 sigma": logged(200, rounded(0.05, 1)),
    "A steady signal, rounded to 10 sigma": coarse(0.1),
    "Each value held for 5 rows": logged(200, held(5)),
    "1 of 12 wild by 30 sigma": logged(12, spiked(1, 30)),
    "3 of 90 wild by 10 sigma": logged(90, spiked(3, 10)),
    "18 of 90 wild by 100 sigma": logged(90, spiked(18, 100)),
}


def measure(kind, draws):
    """Shares of the draws, and the ± over the true standard deviation."""
    runs = [kind(np.random.default_rng(seed + 1)) for seed in range(draws)]
    errors, stds = np.array([np.abs(run.found - 1) for run in runs]), np.array([run.std for run in runs])
    return {
        "one": np.mean(errors <= stds),
        "two": np.mean(errors <= 2 * stds),
        "size": np.median(stds / np.sqrt(np.mean(errors**2, axis=0))),
        "widened": np.mean([(run.std > 1.1 * run.classical).any() for run in runs]),
        "wild": np.mean([run.noise.wild.any() for run in runs]),
        "misses": np.mean([run.noise.misses.any() for run in runs]),
    }


if __name__ == "__main__":
    draws, word = int(sys.argv[1]) if sys.argv[1:] else 1000, "".join(sys.argv[2:])
    print("| Noise | Within one ± | Within two | ± over the true scatter | Widened | `outliers` | `misfit` |")
    for name, kind in KINDS.items():
        if word in name:
            row = "{one:.0%} | {two:.0%} | {size:.2f} | {widened:.1%} | {wild:.1%} | {misses:.1%}"
            print(f"| {name} | {row.format(**measure(kind, draws))} |", flush=True)
