"""How often the truth lies within three times an output's ±, and within three times the errors of `predict --errors`.

Each problem has a closed form, and is solved by a network on two small budgets, and with the defaults.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import yaml

import pinnrun
from pinnrun.problem.numeric import substitute

# The coordinates, and outputs at walls, at corners and over places.
LINE = (
    {"x": [0, 1]},
    ["u(0.5)", "u(0.9)", "u_x(0)", "u_x(1)", "integral(u)", "integral(u_x^2)", "integral(u*sin(9*pi*x))"],
)
SQUARE = (
    {"x": [0, 1], "y": [0, 1]},
    [
        "u(0.5, 0.5)",
        "u(0.01, 0.01)",
        "u_x(0, 0.4)",
        "u_y(1, 1)",
        "integral(u)",
        "integral(dn(u), xmin)",
        "integral(dn(u), boundary)",
    ],
)
STRIP = (
    {"x": [0, 1], "t": [0, 0.2]},
    ["u(0.5, 0.2)", "u(0.1, 0.01)", "u_x(0, 0.2)", "u_x(0, 0.001)", "integral(u(x, 0.2))"],
)
# The closed form gives the boundary values and the initial state.
PROBLEMS = {
    "spring": (LINE, "u_xx = -25*u", "sin(5*x)"),
    "reaction layer": (LINE, "u_xx = 1e6*u", "exp(-1000*x)"),
    "faint layer": (LINE, "u_x - u_xx/1e5 = 1", "x - 1e-3*exp(1e5*(x - 1))"),
    "Poisson": (SQUARE, "lap(u) = -13*sin(2*x + 1)*cos(3*y)", "sin(2*x + 1)*cos(3*y)"),
    "wall layer": (SQUARE, "lap(u) = 9e4*(u - y)", "y + exp(-300*x)"),
    "singular corner": (SQUARE, "lap(u) = 0", "(x^2 + y^2)^(1/4)*cos(atan2(y, x)/2)"),
    "heat": (STRIP, "u_t = u_xx", "sin(pi*x)*exp(-pi^2*t) + sin(4*pi*x)*exp(-16*pi^2*t)/2"),
}
ALONE = ["tolerance=null", "representation.patches=false"]
BUDGETS = {"12 steps": ["optimizer.steps=12", *ALONE], "60 steps": ["optimizer.steps=60", *ALONE], "defaults": []}


def solve(folder: Path, name: str, budget: str) -> pinnrun.Result:
    (coordinates, outputs), equation, exact = PROBLEMS[name]
    spec = {
        "coordinates": coordinates,
        "fields": ["u"],
        "equations": {"law": equation},
        "conditions": dict.fromkeys(["boundary", "initial"] if "t" in coordinates else ["boundary"], f"u = {exact}"),
        "outputs": {f"output{index}": each for index, each in enumerate(outputs)},
        "exact": {"u": exact},
    }
    (folder / "problem.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    return pinnrun.run(folder / "problem.yaml", *BUDGETS[budget], out=folder / "run", figures=False, quiet=True)


def main() -> None:
    warnings.simplefilter("ignore")
    ratios, covers, widths = [], [], []
    for name, budget in ((name, budget) for name in PROBLEMS for budget in BUDGETS):
        with tempfile.TemporaryDirectory() as folder:
            result = solve(Path(folder), name, budget)
        problem, verdict = result.problem, result.metrics["verdict"]
        if verdict["status"] == "unreliable":
            print(f"{name:16} {budget:9} unreliable")
            continue
        own = [
            abs(result.metrics["outputs"][key] - result.solution.number(substitute(problem, each, problem.exact)))
            / (verdict["absolute_output_error"][key] or np.nan)
            for key, each in problem.outputs.items()
        ]
        points = problem.low + (problem.high - problem.low) * np.random.default_rng(0).random((4000, len(problem.low)))
        columns = result(*points.T, errors=True)
        off, error = np.abs(columns["u"] - result.solution.evaluate(problem.exact["u"], points)), columns["u.error"]
        ratios += own
        covers.append(np.mean(off <= 3 * error))
        widths.append(np.linalg.norm(error) / np.linalg.norm(off))
        print(
            f"{name:16} {budget:9} {verdict['status']:10} band covers {covers[-1]:4.0%}, width {widths[-1]:.2g}; "
            f"outputs off by {' '.join(f'{each:.2g}' for each in own)} times their ±",
            flush=True,
        )
    given = np.array(ratios)[np.isfinite(ratios)]
    print(f"Outputs with a ±: {len(given)} of {len(ratios)}; within three of it: {np.sum(given <= 3)}.")
    print(f"Their errors over their ±: median {np.median(given):.2g}, worst {given.max():.2g}.")
    print(f"Bands: {len(covers)}; the least covers {min(covers):.0%}; widths {min(widths):.2g} to {max(widths):.2g}.")


if __name__ == "__main__":
    main()
