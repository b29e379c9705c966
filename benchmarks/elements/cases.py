"""The built-in problems that finite elements solve."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchmarks.elements import bar, flows
from benchmarks.elements.answer import Answer

# A degree, and the solver's own level of refinement.
Mesh = tuple[int, int]


@dataclass(frozen=True)
class Case:
    """`levels` go from coarse to fine. The reference is made on the second of `finest`, and checked on the first.

    `accuracy` is the change under that check, `words` are pinnrun's, and `outputs` are the true ones.
    """

    problem: str
    solver: Callable[..., Answer]
    parameters: Mapping[str, float]
    levels: Sequence[int]
    finest: tuple[Mesh, Mesh]
    accuracy: float
    up_to_constant: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    outputs: Mapping[str, float] = field(default_factory=dict)

    def solve(self, mesh: Mesh) -> Answer:
        return self.solver(*mesh, **self.parameters)


_CELLS = (4, 5, 6, 8, 10, 12, 15, 18, 22, 26, 32)
_CAVITY = Case("cavity", flows.cavity, {"Re": 100}, _CELLS, ((4, 30), (4, 42)), 5e-6, up_to_constant=("p",))
CASES = {
    "cavity": _CAVITY,
    "cavity_1000": replace(_CAVITY, parameters={"Re": 1000}, accuracy=8e-6, words=("problem.parameters.Re=1000",)),
    "cylinder": Case(
        "cylinder",
        flows.cylinder,
        {"height": 0.41, "diameter": 0.1, "speed": 0.2, "nu": 1e-3},
        _CELLS,
        finest=((4, 22), (4, 32)),
        accuracy=3e-6,
        # Nabh (1998).
        outputs={"drag": 5.57953523384, "lift": 0.010618948146, "pressure_difference": 0.11752016697},
    ),
    "cantilever": Case(
        "cantilever",
        bar.cantilever,
        {"length": 100, "width": 20, "height": 10, "E": 210000, "nu": 0.3, "load": 200},
        range(4),
        finest=((5, 2), (4, 3)),
        accuracy=9e-5,
        # The reference's own deflection, and statics.
        outputs={"tip_deflection": -0.189524, "reaction_force": 200, "reaction_moment": -20000},
    ),
}
