"""Writes the two logger files of the guide to calibrating, in examples/heater. No real rig is behind them.

A heater sits in a metal block, which loses more heat for each kelvin the warmer it is. SciPy integrates the two
temperatures. The logger adds noise, rounds to 0.01 K, and now and then drops or garbles a reading.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

from pinnrun.arrays import Array

FOLDER = Path(__file__).parent.parent / "examples" / "heater"
# Heat capacities in J/K, the conductance between the two in W/K, the air's temperature and the noise in K.
HEATER, BLOCK, CONTACT, AIR, NOISE = 12.0, 85.0, 0.9, 21.0, 0.05
TIMES = np.arange(0, 1201, 15)


def loss(block: float) -> float:
    """To the air, in W/K."""
    return 0.16 + 0.1 * np.tanh((block - AIR) / 70) ** 2


def temperatures(power: float) -> Array:
    def rates(_: float, state: Array) -> list[float]:
        heater, block = state
        flow = CONTACT * (heater - block)
        return [(power - flow) / HEATER, (flow - loss(block) * (block - AIR)) / BLOCK]

    return solve_ivp(rates, TIMES[[0, -1]], [AIR, AIR], "DOP853", TIMES, rtol=1e-10).y.T


def write_log(name: str, power: float, start: datetime, faults: dict[tuple[int, int], str], seed: int) -> None:
    """`faults` has what the logger wrote in place of some readings, by row and channel."""
    readings = temperatures(power) + NOISE * np.random.default_rng(seed).standard_normal((len(TIMES), 2))
    lines = ["# Simulated by scripts/simulate_heater.py", f"# Heater power: {power:g} W", "Time,CH1 (°C),CH2 (°C)"]
    for row, (seconds, pair) in enumerate(zip(TIMES.tolist(), readings, strict=True)):
        cells = [faults.get((row, channel), f"{value:.2f}") for channel, value in enumerate(pair)]
        lines.append(",".join([str(start + timedelta(seconds=seconds)), *cells]))
    (FOLDER / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_log("low.csv", 2, datetime(2026, 3, 17, 9, 12), {(23, 1): "27.35", (40, 0): "", (58, 0): "31.20"}, seed=1)
    write_log("high.csv", 18, datetime(2026, 3, 17, 14, 5), {}, seed=2)
