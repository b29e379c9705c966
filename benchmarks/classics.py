"""The classic set-ups as a plain PyTorch user writes them: float32, nn.Linear, tanh and nested autograd.

Those that are only timed, by step_speed.py, have random numbers in place of observations and tableaus.
"""

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from benchmarks.race import truths

Function = Callable[[Tensor], Tensor]


@dataclass
class Classic:
    """`adam` and `lbfgs` count the published steps. `schedule` is told each Adam step's number before it is taken."""

    net: nn.Module
    loss: Callable[[], Tensor]
    predict: Function | None = None
    adam: int = 0
    lbfgs: int = 0
    rate: Callable[[int], float] = lambda _: 1e-3
    schedule: Callable[[int], None] = lambda _: None


def perceptron(inputs: int, depth: int, width: int, outputs: int, xavier: bool = True) -> nn.Sequential:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise([inputs, *[width] * depth, outputs])]
    for layer in layers if xavier else ():
        nn.init.xavier_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*(each for layer in layers[:-1] for each in (layer, nn.Tanh())), layers[-1])


def scaled(net: nn.Module, low: Sequence[float], high: Sequence[float]) -> Function:
    start, length = torch.tensor(low), torch.tensor(high) - torch.tensor(low)
    return lambda points: net(2 * (points - start) / length - 1)


def slopes(values: Tensor, points: Tensor) -> tuple[Tensor, ...]:
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0].unbind(1)


def stage_slopes(values: Tensor, x: Tensor) -> Tensor:
    """The derivative of every output along the one input, by two reverse passes."""
    dummy = torch.ones_like(values, requires_grad=True)
    return torch.autograd.grad(
        torch.autograd.grad(values, x, dummy, create_graph=True)[0].sum(), dummy, create_graph=True
    )[0]


def uniform(count: int, low: Sequence[float], high: Sequence[float]) -> Tensor:
    return (torch.tensor(low) + (torch.tensor(high) - torch.tensor(low)) * torch.rand(count, len(low))).requires_grad_()


def centres(count: int, low: float, high: float) -> Tensor:
    return low + (high - low) * (torch.arange(count) + 0.5) / count


def mean_square(*residuals: Tensor) -> Tensor:
    return sum(each.square().mean() for each in residuals)


def sum_square(*residuals: Tensor) -> Tensor:
    return sum(each.square().sum() for each in residuals)


def rim(count: int, low: Sequence[float], high: Sequence[float]) -> Tensor:
    """`count` points on each side of a rectangle, the side at the highest x first."""
    along = [centres(count, a, b) for a, b in zip(low, high, strict=True)]
    ends = torch.tensor([high, low], dtype=torch.float32).T
    return torch.cat([torch.cartesian_prod(ends[0], along[1]), torch.cartesian_prod(along[0], ends[1])])


def kirsch() -> Classic:
    net = perceptron(3, 4, 64, 3, xavier=False)
    near = torch.cartesian_prod(centres(23, -3, 3), centres(23, -3, 3))
    far = torch.cartesian_prod(centres(14, -3, 3), centres(13, -3, 3))
    ring = near[(near.norm(dim=1) >= 1) & (near.norm(dim=1) <= 2)]
    inside = torch.cat([ring, far[far.norm(dim=1) > 2]]).requires_grad_()
    angles = centres(256, 0, 2 * math.pi)
    hole, sides = torch.stack([angles.cos(), angles.sin()], dim=1), rim(64, (-3, -3), (3, 3))
    given = torch.tensor(truths.kirsch(sides.numpy()))

    def predict(points: Tensor) -> Tensor:
        r = points.norm(dim=1, keepdim=True)
        return net(torch.cat([r / 3, points / r], dim=1))

    def loss() -> Tensor:
        (x, y), r, (radial, hoop, shear) = inside.unbind(1), inside.norm(dim=1), predict(inside).unbind(1)
        along = [slopes(each, inside) for each in (radial, hoop, shear)]
        outward, around = [x * a + y * b for a, b in along], [x * b - y * a for a, b in along]
        laplacian = sum(slopes(along[0][axis] + along[1][axis], inside)[axis] for axis in range(2))
        balance = (outward[0] + around[2] + radial - hoop) / r, (outward[2] + around[1] + 2 * shear) / r
        edges = mean_square(*predict(hole)[:, ::2].unbind(1), *(predict(sides) - given).unbind(1))
        return mean_square(*balance, laplacian) + 10 * edges

    return Classic(net, loss, predict, adam=30000)


def oscillation() -> Classic:
    net, waves, ends = perceptron(33, 4, 64, 1), 2 * math.pi * torch.arange(1, 17), torch.tensor([[0.0], [1.0]])

    def predict(x: Tensor) -> Tensor:
        return net(torch.cat([x, (waves * x).sin(), (waves * x).cos()], dim=1))

    def loss() -> Tensor:
        x, omega = uniform(256, [0], [1]), 20 * math.pi
        bend = slopes(slopes(predict(x), x)[0], x)[0]
        return mean_square(bend / omega**2 + (omega * x[:, 0]).sin()) + 0.01 * mean_square(predict(ends))

    return Classic(net, loss)


def beam() -> Classic:
    net, x, ends = perceptron(1, 3, 32, 1, False), centres(100, 0, 1)[:, None].requires_grad_(), torch.eye(2)[:, 1:]
    net.register_parameter("alpha", nn.Parameter(torch.zeros(())))

    def loss() -> Tensor:
        smooth, (left, right) = net(x), net(ends)[:, 0]
        shear = smooth - net.alpha * (x > 0.5)
        return mean_square(slopes(smooth, x)[0] + 1, left - right + net.alpha - 2, shear.mean())

    return Classic(net, loss)


def two_material() -> Classic:
    nets, seam = nn.ModuleList(perceptron(2, 3, 32, 1, False) for _ in range(2)), uniform(200, [0, -1], [0, 1])
    halves = [
        (
            uniform(400, [low, -1], [low + 1, 1]),
            uniform(120, [side, -1], [side, 1]).detach(),
            torch.cat([uniform(120, [low, y], [low + 1, y]) for y in (-1, 1)]).detach().requires_grad_(),
            held,
        )
        for low, side, held in ((-1, -1, 1.0), (0, 1, 0.2))
    ]

    def loss() -> Tensor:
        total = 0
        for net, (inside, side, lids, held) in zip(nets, halves, strict=True):
            laplacian = sum(slopes(each, inside)[axis] for axis, each in enumerate(slopes(net(inside), inside)))
            total += mean_square(laplacian, net(side) - held, slopes(net(lids), lids)[1])
        left, right = (net(seam) for net in nets)
        return total + mean_square(left - right, 0.3 * slopes(left, seam)[0] - 0.6 * slopes(right, seam)[0])

    return Classic(nets, loss)


def allen_cahn(end: float = 1.0) -> Classic:
    net, waves = perceptron(22, 4, 128, 1), math.pi * torch.arange(1, 11)
    inside = torch.cartesian_prod(centres(256, -1, 1), centres(100, 0, end)).requires_grad_()
    start = torch.cartesian_prod(centres(512, -1, 1), torch.zeros(1))

    def predict(points: Tensor) -> Tensor:
        x, t = points.split(1, dim=1)
        return net(torch.cat([t, torch.ones_like(t), (waves * x).cos(), (waves * x).sin()], dim=1))

    def loss() -> Tensor:
        u, x = predict(inside)[:, 0], start[:, :1]
        u_x, u_t = slopes(u, inside)
        residual = u_t - truths.ALLEN_CAHN_NU * slopes(u_x, inside)[0] - 5 * u + 5 * u**3
        by_time = residual.view(256, 100).square().mean(0)
        weights = torch.exp(-100 * (by_time.cumsum(0) - by_time)).detach()
        return (weights * by_time).mean() + 100 * mean_square(predict(start) - x**2 * (math.pi * x).cos())

    return Classic(net, loss, predict, adam=150000, rate=lambda step: 1e-3 * 0.9 ** (step // 5000))


def convection() -> Classic:
    """Ten windows. Those that are done keep their weights; the one in hand answers for all later times."""
    net, done, window = perceptron(2, 4, 64, 1, False), [], {}
    field = scaled(net, [0, 0], [2 * math.pi, 1])

    def schedule(step: int) -> None:
        if step % 20000:
            return
        first, last = step / 200000, step / 200000 + 0.1
        start = torch.cartesian_prod(centres(128, 0, 2 * math.pi), torch.tensor([first]))
        if step:
            done.append(scaled(copy.deepcopy(net), [0, 0], [2 * math.pi, 1]))
        window["start"] = start, field(start).detach() if step else start[:, :1].sin()
        window["inside"] = torch.cartesian_prod(centres(64, 0, 2 * math.pi), centres(256, first, last)).requires_grad_()
        window["ends"] = torch.cartesian_prod(torch.tensor([0, 2 * math.pi]), centres(128, first, last))

    def predict(points: Tensor) -> Tensor:
        values = field(points)
        for index, earlier in reversed(list(enumerate(done))):
            values = torch.where(points[:, 1:] < (index + 1) / 10, earlier(points), values)
        return values

    def loss() -> Tensor:
        (start, state), (left, right) = window["start"], field(window["ends"]).chunk(2)
        u_x, u_t = slopes(field(window["inside"]), window["inside"])
        return mean_square(u_t + truths.SPEED * u_x, field(start) - state, left - right)

    return Classic(net, loss, predict, adam=200000, rate=lambda _: 1e-4, schedule=schedule)


def burgers() -> Classic:
    net, inside = perceptron(2, 8, 20, 1), uniform(10000, [-1, 0], [1, 1])
    edges = torch.cat([uniform(50, [-1, 0], [1, 0]), *(uniform(25, [x, 0], [x, 1]) for x in (-1, 1))]).detach()
    predict = scaled(net, [-1, 0], [1, 1])

    def loss() -> Tensor:
        u = predict(inside)[:, 0]
        u_x, u_t = slopes(u, inside)
        residual = u_t + u * u_x - truths.BURGERS_NU * slopes(u_x, inside)[0]
        return mean_square(residual, predict(edges) + (math.pi * edges[:, :1]).sin())

    return Classic(net, loss, predict, lbfgs=50000)


def kovasznay() -> Classic:
    """It has no published set-up among the others, and takes that of DeepXDE's example."""
    net, inside, edges = (
        perceptron(2, 4, 50, 3),
        uniform(2601, [-0.5, -0.5], [1, 1.5]),
        rim(100, (-0.5, -0.5), (1, 1.5)),
    )
    given = torch.tensor(truths.kovasznay(edges.numpy()), dtype=torch.float32)

    def loss() -> Tensor:
        u, v, p = net(inside).unbind(1)
        along, pushed, missed = [slopes(u, inside), slopes(v, inside)], slopes(p, inside), net(edges) - given
        momentum = [
            u * a + v * b + push - truths.KOVASZNAY_NU * (slopes(a, inside)[0] + slopes(b, inside)[1])
            for (a, b), push in zip(along, pushed, strict=True)
        ]
        return mean_square(*momentum, along[0][0] + along[1][1], missed[:, 0], missed[:, 1], missed[:100, 2])

    return Classic(net, loss, net, adam=30000, lbfgs=15000)


def schrodinger() -> Classic:
    net, end = perceptron(2, 4, 100, 2), math.pi / 2
    inside, start = uniform(20000, [-5, 0], [5, end]), uniform(50, [-5, 0], [5, 0]).detach()
    ends = torch.cartesian_prod(torch.tensor([-5.0, 5.0]), end * torch.rand(50)).requires_grad_()
    field = scaled(net, [-5, 0], [5, end])

    def loss() -> Tensor:
        u, v = field(inside).unbind(1)
        (u_x, u_t), (v_x, v_t), square = slopes(u, inside), slopes(v, inside), u**2 + v**2
        real, imaginary = slopes(u_x, inside)[0] / 2 + square * u - v_t, slopes(v_x, inside)[0] / 2 + square * v + u_t
        seam = [each for part in field(ends).unbind(1) for each in (part, slopes(part, ends)[0])]
        first, second = field(start).unbind(1)
        gaps = (each[:50] - each[50:] for each in seam)
        return mean_square(real, imaginary, first - 2 / start[:, 0].cosh(), second, *gaps)

    return Classic(net, loss)


def allen_cahn_step() -> Classic:
    net, x, ends = (
        perceptron(1, 4, 200, 101),
        uniform(200, [-1], [1]),
        torch.tensor([[-1.0], [1.0]], requires_grad=True),
    )
    tableau, seen = torch.rand(100, 101) / 100, torch.rand(200, 1)

    def loss() -> Tensor:
        values, seam = net(x), net(ends)
        u = values[:, :-1]
        rate = 5 * u - 5 * u**3 + truths.ALLEN_CAHN_NU * stage_slopes(stage_slopes(u, x), x)
        return sum_square(values - 0.8 * rate @ tableau - seen, seam.diff(dim=0), stage_slopes(seam, ends).diff(dim=0))

    return Classic(net, loss)


def burgers_discovery() -> Classic:
    net, inside, seen = perceptron(2, 8, 20, 1), uniform(2000, [-1, 0], [1, 1]), torch.rand(2000)
    net.register_parameter("unknowns", nn.Parameter(torch.tensor([0.0, -6.0])))
    field = scaled(net, [-1, 0], [1, 1])

    def loss() -> Tensor:
        u, (carried, spread) = field(inside)[:, 0], net.unknowns
        u_x, u_t = slopes(u, inside)
        return mean_square(u - seen, u_t + carried * u * u_x - spread.exp() * slopes(u_x, inside)[0])

    return Classic(net, loss)


def kdv_discovery() -> Classic:
    net = perceptron(1, 4, 50, 50)
    net.register_parameter("unknowns", nn.Parameter(torch.tensor([0.0, -6.0])))
    sights = [(uniform(count, [-1], [1]), torch.rand(50, 50) / 50, torch.rand(count, 1)) for count in (199, 201)]

    def loss() -> Tensor:
        total, (carried, spread) = 0, net.unknowns
        for x, tableau, seen in sights:
            u = net(x)
            u_x = stage_slopes(u, x)
            rate = carried * u * u_x + spread.exp() * stage_slopes(stage_slopes(u_x, x), x)
            total += sum_square(u + 0.6 * rate @ tableau - seen)
        return total

    return Classic(net, loss)


def cylinder_wake() -> Classic:
    net, inside, seen = perceptron(3, 8, 20, 2), uniform(5000, [1, -2, 0], [8, 2, 20]), torch.rand(2, 5000)
    net.register_parameter("unknowns", nn.Parameter(torch.zeros(2)))
    field = scaled(net, [1, -2, 0], [8, 2, 20])

    def loss() -> Tensor:
        (psi, p), (carried, spread) = field(inside).unbind(1), net.unknowns
        psi_x, psi_y, _ = slopes(psi, inside)
        u, v, total = psi_y, -psi_x, 0
        for speed, push, measured in zip((u, v), slopes(p, inside), seen, strict=False):
            along_x, along_y, rate = slopes(speed, inside)
            laplacian = slopes(along_x, inside)[0] + slopes(along_y, inside)[1]
            total += sum_square(
                speed - measured, rate + carried * (u * along_x + v * along_y) + push - spread * laplacian
            )
        return total

    return Classic(net, loss)


CLASSICS: dict[str, Callable[[], Classic]] = {
    each.__name__: each
    for each in (
        *(kirsch, oscillation, beam, two_material, allen_cahn, convection, burgers, schrodinger),
        *(allen_cahn_step, burgers_discovery, kdv_discovery, cylinder_wake, kovasznay),
    )
}
