"""Published networks, as any user's own would be given: `representation=module representation.target=piratenet`."""

import torch
from torch import Tensor, nn


def _dense(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_normal_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if type(count) is not int or not 1 <= count <= 1024:
            raise ValueError(f"{name} is {count}, and must be a whole number from 1 to 1,024")


class ModifiedMLP(nn.Module):
    """Each hidden layer after the first only gates between two encodings of the input.

    Wang, Teng and Perdikaris, "Understanding and mitigating gradient flow pathologies in physics-informed neural
    networks", 2021.
    """

    def __init__(self, inputs: int, outputs: int, width: int = 14, depth: int = 3) -> None:
        super().__init__()
        _check_counts(width=width, depth=depth)
        self.first, self.closed, self.open = (_dense(inputs, width) for _ in range(3))
        self.gates = nn.ModuleList(_dense(width, width) for _ in range(depth - 1))
        self.last = _dense(width, outputs)

    def forward(self, points: Tensor) -> Tensor:
        hidden, closed = self.first(points).tanh(), self.closed(points).tanh()
        change = self.open(points).tanh() - closed
        for gate in self.gates:
            hidden = closed + gate(hidden).tanh() * change
        return self.last(hidden)


class PirateNet(nn.Module):
    """Random Fourier features of this `scale`, then gated blocks that each start as the identity.

    Wang, Li, Chen and Perdikaris, "PirateNets: physics-informed deep learning with residual adaptive networks", 2024.
    """

    frequencies: Tensor

    def __init__(self, inputs: int, outputs: int, width: int = 14, depth: int = 3, scale: float = 1.0) -> None:
        super().__init__()
        _check_counts(width=width, depth=depth)
        if width % 2 or depth % 3:
            raise ValueError("width must be even, for a cosine and a sine, and depth a multiple of a block's 3 layers")
        self.register_buffer("frequencies", scale * torch.randn(inputs, width // 2))
        self.closed, self.open = _dense(width, width), _dense(width, width)
        self.layers = nn.ModuleList(_dense(width, width) for _ in range(depth))
        self.shares = nn.Parameter(torch.zeros(depth // 3))
        self.last = _dense(width, outputs, bias=False)

    def forward(self, points: Tensor) -> Tensor:
        phases = points @ self.frequencies
        hidden = torch.cat([phases.cos(), phases.sin()], dim=-1)
        closed = self.closed(hidden).tanh()
        change, layers = self.open(hidden).tanh() - closed, iter(self.layers)
        for share in self.shares.unbind():
            inner = hidden
            for _ in range(2):
                inner = closed + next(layers)(inner).tanh() * change
            hidden = hidden + share * (next(layers)(inner).tanh() - hidden)
        return self.last(hidden)
