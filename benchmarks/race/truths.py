"""The true solutions, at points [count, 2], as [count, fields]. None of them uses pinnrun."""

import numpy as np
from scipy.special import softmax

BURGERS_NU, ALLEN_CAHN_NU, SPEED, KOVASZNAY_NU = 0.01 / np.pi, 1e-4, 80.0, 1 / 20
DECAY = 1 / (2 * KOVASZNAY_NU) - np.sqrt(1 / (4 * KOVASZNAY_NU**2) + 4 * np.pi**2)


def burgers(points: np.ndarray) -> np.ndarray:
    """By the Cole-Hopf transform. The trapezoidal rule converges geometrically on its Gaussian integrals."""
    spread, values = np.linspace(-12, 12, 1201), []
    for part in np.array_split(points, 1 + len(points) // 2000):
        source = part[:, :1] - np.sqrt(4 * BURGERS_NU * part[:, 1:]) * spread
        weights = softmax(-(spread**2) - np.cos(np.pi * source) / (2 * np.pi * BURGERS_NU), axis=1)
        values.append(-(weights * np.sin(np.pi * source)).sum(1))
    return np.concatenate(values)[:, None]


def allen_cahn(points: np.ndarray, modes: int = 16384) -> np.ndarray:
    """By Strang splitting of two exact flows, with Richardson's extrapolation. Each x must be a node of the grid."""
    x, waves = np.linspace(-1, 1, modes, endpoint=False), np.pi * np.arange(modes // 2 + 1)
    times, row = np.unique(points[:, 1], return_inverse=True)

    def march(steps: int) -> np.ndarray:
        u, states = x**2 * np.cos(np.pi * x), []
        for interval in np.diff(times, prepend=0.0):
            step = interval / steps
            spreading = np.exp(-ALLEN_CAHN_NU * waves**2 * step / 2)
            for _ in range(steps):
                u = np.fft.irfft(spreading * np.fft.rfft(u))
                u = u / np.sqrt(u**2 + (1 - u**2) * np.exp(-10 * step))
                u = np.fft.irfft(spreading * np.fft.rfft(u))
            states.append(u)
        return np.array(states)

    table = (4 * march(16) - march(8)) / 3
    return table[row, np.rint((points[:, 0] + 1) * modes / 2).astype(int) % modes][:, None]


def convection(points: np.ndarray) -> np.ndarray:
    return np.sin(points[:, :1] - SPEED * points[:, 1:])


def kirsch(points: np.ndarray) -> np.ndarray:
    """The radial, hoop and shear stresses."""
    inverse, angle = 1 / (points**2).sum(1), 2 * np.arctan2(points[:, 1], points[:, 0])
    radial = 1 - inverse + (1 - 4 * inverse + 3 * inverse**2) * np.cos(angle)
    hoop = 1 + inverse - (1 + 3 * inverse**2) * np.cos(angle)
    shear = -(1 + 2 * inverse - 3 * inverse**2) * np.sin(angle)
    return np.column_stack([radial, hoop, shear]) / 2


def kovasznay(points: np.ndarray) -> np.ndarray:
    fading, phase = np.exp(DECAY * points[:, 0]), 2 * np.pi * points[:, 1]
    u, v = 1 - fading * np.cos(phase), DECAY / (2 * np.pi) * fading * np.sin(phase)
    return np.column_stack([u, v, (1 - fading**2) / 2])
