"""DeepXDE in float64: Adam for up to a third of the cap, then L-BFGS, which is kept from stopping early.

Burgers and Allen-Cahn have the networks and points of DeepXDE's own examples. Kovasznay's are smaller than its
example's, which would get too few steps within the cap.
"""

from collections.abc import Callable
from dataclasses import dataclass

import deepxde as dde
import numpy as np
import torch
from torch import Tensor

from benchmarks.race import truths
from benchmarks.race.stopwatch import Stopwatch

slope, bend = dde.grad.jacobian, dde.grad.hessian


@dataclass
class SetUp:
    data: dde.data.PDE
    net: dde.nn.FNN
    adam_steps: int
    weights: list[float] | None = None


def network(*sizes: int) -> dde.nn.FNN:
    return dde.nn.FNN(list(sizes), "tanh", "Glorot normal")


def strip(low: float, high: float) -> dde.geometry.GeometryXTime:
    return dde.geometry.GeometryXTime(dde.geometry.Interval(low, high), dde.geometry.TimeDomain(0, 1))


def given(
    shape: dde.geometry.Geometry, truth: Callable, field: int, where: Callable = lambda _: True
) -> dde.icbc.DirichletBC:
    return dde.icbc.DirichletBC(shape, lambda x: truth(x)[:, [field]], lambda x, on: on and where(x), component=field)


def burgers() -> SetUp:
    def equation(x: Tensor, u: Tensor) -> Tensor:
        return slope(u, x, j=1) + u * slope(u, x, j=0) - truths.BURGERS_NU * bend(u, x)

    shape = strip(-1, 1)
    start = dde.icbc.IC(shape, lambda x: -np.sin(np.pi * x[:, :1]), lambda _, on: on)
    data = dde.data.TimePDE(shape, equation, [given(shape, np.zeros_like, 0), start], 2540, 80, 160)
    return SetUp(data, network(2, 20, 20, 20, 1), 15000)


def allen_cahn() -> SetUp:
    def equation(x: Tensor, u: Tensor) -> Tensor:
        return slope(u, x, j=1) - truths.ALLEN_CAHN_NU * bend(u, x) - 5 * u + 5 * u**3

    def constrained(point: Tensor, free: Tensor) -> Tensor:
        x, t = point.split(1, dim=1)
        return x**2 * torch.cos(np.pi * x) + t * (1 - x**2) * free

    net = network(2, 20, 20, 20, 1)
    net.apply_output_transform(constrained)
    return SetUp(dde.data.TimePDE(strip(-1, 1), equation, [], 8000, 400, 800), net, 40000)


def convection() -> SetUp:
    def equation(x: Tensor, u: Tensor) -> Tensor:
        return slope(u, x, j=1) / truths.SPEED + slope(u, x, j=0)

    def periodic(point: Tensor) -> Tensor:
        x, t = point.split(1, dim=1)
        return torch.cat([x.sin(), x.cos(), 2 * t - 1], dim=1)

    shape, net = strip(0, 2 * np.pi), network(3, 50, 50, 50, 1)
    net.apply_feature_transform(periodic)
    start = dde.icbc.IC(shape, lambda x: np.sin(x[:, :1]), lambda _, on: on)
    return SetUp(dde.data.TimePDE(shape, equation, [start], 3000, 0, 128), net, 15000, [100, 1])


def kirsch() -> SetUp:
    def equations(point: Tensor, stress: Tensor) -> list[Tensor]:
        (x, y), (radial, hoop, shear) = point.split(1, dim=1), stress.split(1, dim=1)
        r = torch.hypot(x, y)
        along = [(slope(stress, point, i, 0), slope(stress, point, i, 1)) for i in range(3)]
        outward, around = [x * a + y * b for a, b in along], [x * b - y * a for a, b in along]
        trace = radial + hoop
        return [
            (outward[0] + around[2] + radial - hoop) / r,
            (outward[2] + around[1] + 2 * shear) / r,
            bend(trace, point, i=0, j=0) + bend(trace, point, i=1, j=1),
        ]

    def polar(point: Tensor) -> Tensor:
        r = point.norm(dim=1, keepdim=True)
        return torch.cat([r / 3, point / r], dim=1)

    shape, net = dde.geometry.Rectangle([-3, -3], [3, 3]) - dde.geometry.Disk([0, 0], 1), network(3, 32, 32, 32, 3)
    net.apply_feature_transform(polar)
    conditions = [
        given(shape, truths.kirsch, 0),
        given(shape, truths.kirsch, 1, lambda x: np.hypot(*x) > 2),
        given(shape, truths.kirsch, 2),
    ]
    return SetUp(dde.data.PDE(shape, equations, conditions, 1200, 400), net, 30000, [1, 1, 1, 10, 10, 10])


def kovasznay() -> SetUp:
    def equations(x: Tensor, flow: Tensor) -> list[Tensor]:
        def momentum(axis: int) -> Tensor:
            carried = sum(flow[:, [j]] * slope(flow, x, axis, j) for j in range(2))
            spread = sum(bend(flow, x, component=axis, i=j, j=j) for j in range(2))
            return carried + slope(flow, x, 2, axis) - truths.KOVASZNAY_NU * spread

        return [momentum(0), momentum(1), slope(flow, x, 0, 0) + slope(flow, x, 1, 1)]

    shape = dde.geometry.Rectangle([-0.5, -0.5], [1, 1.5])
    conditions = [given(shape, truths.kovasznay, field) for field in range(2)]
    conditions.append(given(shape, truths.kovasznay, 2, lambda x: np.isclose(x[0], 1)))
    return SetUp(dde.data.PDE(shape, equations, conditions, 1000, 200), network(2, 24, 24, 24, 3), 30000)


class Until(dde.callbacks.Callback):
    def __init__(self, watch: Stopwatch, seconds: float) -> None:
        super().__init__()
        self.watch, self.seconds = watch, seconds

    def on_epoch_end(self) -> None:
        self.model.stop_training = self.watch.seconds >= self.seconds
        if self.watch.due:
            self.on_train_end()

    def on_train_end(self) -> None:
        self.watch.mark(self.model.predict, steps=self.model.train_state.step)


def main() -> None:
    watch = Stopwatch()
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    chosen = {each.__name__: each for each in (burgers, allen_cahn, convection, kirsch, kovasznay)}[watch.problem]()
    model = dde.Model(chosen.data, chosen.net)
    model.compile("adam", lr=1e-3, loss_weights=chosen.weights)
    model.train(iterations=chosen.adam_steps, callbacks=[Until(watch, watch.cap / 3)])
    dde.optimizers.set_LBFGS_options(gtol=0, maxiter=10**7)
    # Callbacks run only between such batches of iterations.
    dde.optimizers.LBFGS_options.update(iter_per_step=50, fun_per_step=500)
    model.compile("L-BFGS", loss_weights=chosen.weights)
    model.train(callbacks=[Until(watch, watch.cap)])


if __name__ == "__main__":
    main()
