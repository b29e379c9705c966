"""Simulate the vortex street behind a cylinder at Re = 100, and write the data of `cylinder_wake`.

In a periodic box, u_t + u·∇u = −∇p + ν∆u + f with f = −χu/η − σ(u − U). The mask χ makes the cylinder a
nearly solid porous body, and the fringe σ restores the uniform stream U = (1, 0) before the wake comes round
again. Both vanish in the sampled window. The state is the Fourier transform of ψ, with u = U + (ψ_y, −ψ_x).
"""

import argparse
from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.integrate import solve_ivp
from scipy.special import erfc

Array = NDArray[np.float64]
Modes = NDArray[np.complex128]

VISCOSITY = 0.01
RADIUS = 0.5
PERMEABILITY = 0.02
MASK_WIDTH = 0.08
INLET, LENGTH = -8.0, 32.0
WINDOW_LOW, WINDOW_HIGH = (1.0, -2.0), (8.0, 2.0)
SPIN_UP_CELLS, SPIN_UP_TIME, SETTLING_TIME = 12, 100.0, 30.0
DURATION, FRAME_TIME = 20.0, 10.0
MEASUREMENTS, FRAME_SHAPE, STEPS_PER_SAMPLE = 5000, (100, 50), 5
PROBE = np.array([[3.0, 0.0]])
LARGEST_RESIDUAL = 0.01
STROUHAL_RANGE = (0.16, 0.18)


def mask(distance: Array | float) -> Array:
    return erfc(distance / MASK_WIDTH) / 2


def wall_offset() -> float:
    """How far outside the mask's midpoint a shear flow, νu'' = χu/η, extrapolates to rest."""
    edge = 5 * MASK_WIDTH
    shear = solve_ivp(
        lambda s, u: [u[1], mask(s) * u[0] / (VISCOSITY * PERMEABILITY)], (-edge, edge), [0.0, 1.0], rtol=1e-9
    )
    speed, slope = shear.y[:, -1]
    return edge - speed / slope


class Flow:
    """The equations on a grid of `cells` points to a diameter."""

    def __init__(self, cells: int, height: int) -> None:
        self.shape = (round(LENGTH * cells), height * cells)
        self.origin = np.array([INLET, -height / 2])
        self.dt = 0.48 / cells
        self.x = INLET + np.arange(self.shape[0])[:, None] / cells
        self.y = -height / 2 + np.arange(self.shape[1]) / cells
        self.kx = 2 * np.pi * fft.fftfreq(self.shape[0], 1 / cells)[:, None]
        self.ky = 2 * np.pi * fft.rfftfreq(self.shape[1], 1 / cells)
        self.k2 = self.kx**2 + self.ky**2
        self.inverse_k2 = np.divide(1, self.k2, out=np.zeros_like(self.k2), where=self.k2 > 0)
        # A sharp cut-off against aliasing would spread the cylinder's force over the box as ripples.
        self.filter = np.exp(-20 * (self.k2 / (np.pi * cells) ** 2) ** 4)
        self.fringe = 4 * np.exp(-(((self.x - 19) / 1.5) ** 2))
        self.damping = mask(np.hypot(self.x, self.y) - RADIUS + wall_offset()) / PERMEABILITY + self.fringe

    def start(self) -> Modes:
        """A vortex behind the cylinder, which breaks the symmetry so that shedding starts early."""
        return fft.rfft2(0.5 * np.exp(-((self.x - 1.5) ** 2) - self.y**2), norm="forward") * self.filter

    def refined(self, coarse: Modes) -> Modes:
        psi = np.zeros(self.k2.shape, complex)
        half, columns = len(coarse) // 2, coarse.shape[1]
        psi[:half, :columns], psi[-half:, :columns] = coarse[:half], coarse[-half:]
        return psi

    def on_grid(self, modes: Modes) -> Array:
        return fft.irfft2(modes, self.shape, norm="forward")

    def velocity(self, psi: Modes) -> tuple[Array, Array]:
        return 1 + self.on_grid(1j * self.ky * psi), self.on_grid(-1j * self.kx * psi)

    def acceleration(self, psi: Modes) -> tuple[Modes, Modes]:
        """The modes of u × ω + f: all but viscosity and the gradient of p + |u|²/2."""
        (u, v), vorticity = self.velocity(psi), self.on_grid(self.k2 * psi)
        along = fft.rfft2(v * vorticity - self.damping * u + self.fringe, norm="forward")
        across = fft.rfft2(-u * vorticity - self.damping * v, norm="forward")
        return along * self.filter, across * self.filter

    def rate(self, psi: Modes) -> Modes:
        along, across = self.acceleration(psi)
        return (1j * self.kx * across - 1j * self.ky * along) * self.inverse_k2 - VISCOSITY * self.k2 * psi

    def step(self, psi: Modes) -> Modes:
        first = self.rate(psi)
        second = self.rate(psi + self.dt / 2 * first)
        third = self.rate(psi + self.dt / 2 * second)
        fourth = self.rate(psi + self.dt * third)
        return psi + self.dt / 6 * (first + 2 * (second + third) + fourth)

    def advance(self, psi: Modes, time: float) -> Modes:
        for _ in range(round(time / self.dt)):
            psi = self.step(psi)
        return psi

    def pressure(self, psi: Modes) -> tuple[Modes, Array]:
        """The periodic part's modes, and the uniform gradient that keeps the mean stream going against the drag."""
        along, across = self.acceleration(psi)
        u, v = self.velocity(psi)
        head = -1j * (self.kx * along + self.ky * across) * self.inverse_k2
        return head - fft.rfft2((u**2 + v**2) / 2, norm="forward"), np.array([along[0, 0].real, across[0, 0].real])

    def at(self, modes: Modes, points: Array, dx: int = 0, dy: int = 0) -> Array:
        """The Fourier series, or a derivative of it, summed at points [count, 2]."""
        x, y = (points - self.origin).T
        along = np.exp(1j * self.kx * x) * (1j * self.kx) ** dx
        across = np.exp(1j * np.outer(y, self.ky)) * (1j * self.ky) ** dy * np.where(self.ky > 0, 2, 1)
        return ((along.T @ modes) * across).sum(axis=1).real

    def velocity_at(self, psi: Modes, points: Array, dx: int = 0, dy: int = 0) -> Array:
        """[2, count]: the velocity, or a derivative of it."""
        stream = float(dx == dy == 0)
        return np.array([stream + self.at(psi, points, dx, dy + 1), -self.at(psi, points, dx + 1, dy)])


def momentum_terms(flow: Flow, states: deque[Modes], points: Array) -> Array:
    """[4, 2·count]: u_t, u·∇u, ∇p and ∆u at the middle one of five successive states.

    u_t is a difference of the sampled values, not the solver's own rate, so that the check covers the time stepping.
    """
    psi = states[2]
    values = np.array([flow.velocity_at(state, points) for state in states])
    change = np.tensordot([1, -8, 0, 8, -1], values, axes=1) / (12 * flow.dt)
    u, v = values[2]
    advection = u * flow.velocity_at(psi, points, dx=1) + v * flow.velocity_at(psi, points, dy=1)
    pressure, slope = flow.pressure(psi)
    gradient = np.array([flow.at(pressure, points, dx=1), flow.at(pressure, points, dy=1)]) + slope[:, None]
    laplacian = flow.velocity_at(psi, points, dx=2) + flow.velocity_at(psi, points, dy=2)
    return np.reshape([change, advection, gradient, laplacian], (4, -1))


def frame(flow: Flow, psi: Modes) -> Array:
    """Rows of x, y, t, u, v, p on a grid over the window, with p about its mean there."""
    axes = map(np.linspace, WINDOW_LOW, WINDOW_HIGH, FRAME_SHAPE)
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    modes, slope = flow.pressure(psi)
    p = flow.at(modes, points) + points @ slope
    return np.column_stack([points, np.full(len(points), FRAME_TIME), *flow.velocity_at(psi, points), p - p.mean()])


def record(flow: Flow, psi: Modes) -> tuple[Array, Array, Array, Array]:
    """The measurements, the frame, the momentum terms at the measurements, and v at the probe at each step."""
    random = np.random.default_rng(0)
    steps = round(DURATION / flow.dt)
    sampled = random.choice(np.arange(0, steps + 1, STEPS_PER_SAMPLE), MEASUREMENTS)
    # Rounded first, so that the values belong to the positions as they are written.
    positions = random.uniform(WINDOW_LOW, WINDOW_HIGH, (MEASUREMENTS, 2)).round(5)
    rows = np.column_stack([positions, sampled * flow.dt, np.empty((MEASUREMENTS, 2))])
    states = deque([psi], maxlen=5)
    for _ in range(3):
        states.append(flow.step(states[-1]))
    terms, signal = [], []
    for step in range(steps + 1):
        states.append(flow.step(states[-1]))
        signal.append(flow.velocity_at(states[2], PROBE)[1, 0])
        if (now := sampled == step).any():
            rows[now, 3:] = flow.velocity_at(states[2], positions[now]).T
            terms.append(momentum_terms(flow, states, positions[now]))
        if step == round(FRAME_TIME / flow.dt):
            picture = frame(flow, states[2])
    return rows, picture, np.hstack(terms), np.array(signal)


def strouhal_numbers(signal: Array, dt: float) -> Array:
    """One for each whole period, from a zero of the signal to the next but one."""
    before = np.flatnonzero(signal[:-1] * signal[1:] < 0)
    zeros = dt * (before + signal[before] / (signal[before] - signal[before + 1]))
    return 1 / (zeros[2:] - zeros[:-2])


def check(terms: Array, strouhal: Array) -> bool:
    change, advection, gradient, laplacian = terms
    residual = change + advection + gradient - VISCOSITY * laplacian
    share = np.linalg.norm(residual) / np.linalg.norm(VISCOSITY * laplacian)
    lambda1, lambda2 = np.linalg.lstsq(np.column_stack([-advection, laplacian]), change + gradient)[0]
    print(f"Strouhal number {strouhal.mean():.4f}, from {strouhal.min():.5f} to {strouhal.max():.5f} by period")
    print(f"Momentum residual: RMS {np.sqrt(np.mean(residual**2)):.1e}, largest {np.abs(residual).max():.1e}")
    print(f"Residual over the viscous term: {share:.1e}")
    print(f"Least-squares fit: lambda1 = {lambda1:.7f}, lambda2 = {lambda2:.9f}")
    return bool(share < LARGEST_RESIDUAL and STROUHAL_RANGE[0] < strouhal.mean() < STROUHAL_RANGE[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=24, choices=[12, 24, 36, 48], help="grid points to a diameter")
    parser.add_argument("--height", type=int, default=16, choices=[16, 32, 64], help="of the box, in diameters")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "configs" / "problem" / "data")
    arguments = parser.parse_args()

    coarse, flow = Flow(SPIN_UP_CELLS, arguments.height), Flow(arguments.cells, arguments.height)
    psi = coarse.advance(coarse.start(), SPIN_UP_TIME)
    rows, picture, terms, signal = record(flow, flow.advance(flow.refined(psi), SETTLING_TIME))
    if not check(terms, strouhal_numbers(signal, flow.dt)):
        raise SystemExit(
            f"Nothing written: the residual must be under {LARGEST_RESIDUAL} of the viscous term, "
            f"and the Strouhal number within {STROUHAL_RANGE}."
        )
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, header, table in ("measurements", "x,y,t,u,v", rows), ("frame", "x,y,t,u,v,p", picture):
        np.savetxt(arguments.out / f"wake_{name}.csv", table, fmt="%.8g", delimiter=",", header=header, comments="")


if __name__ == "__main__":
    main()
