"""Writes the reference files of cavity, cylinder and cantilever, and prints how much they change between two meshes.

    pip install ".[benchmark]"
    python -m benchmarks.elements.references [PROBLEM ...]

Run it from the root of a clone. It takes about three minutes on one core.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.elements.answer import Answer, errors
from benchmarks.elements.cases import CASES, Case
from benchmarks.elements.flows import CENTRE, CHANNEL_LENGTH

FOLDER = Path(__file__).parents[2] / "configs" / "problem" / "data"


def _centres(*sides: tuple[float, float, int]) -> np.ndarray:
    """Those of equal cells, from each side's ends and count, rounded as they are written."""
    lines = [np.linspace(low, high, 2 * count + 1)[1::2] for low, high, count in sides]
    return np.reshape(np.meshgrid(*lines, indexing="ij"), (len(sides), -1)).T.round(5)


def _points(case: Case) -> np.ndarray:
    given = case.parameters
    if case.problem == "cavity":
        return _centres((0, 1, 40), (0, 1, 40))
    if case.problem == "cylinder":
        points = _centres((0, CHANNEL_LENGTH, 100), (0, given["height"], 20))
        return points[np.hypot(*(points.T - CENTRE)) > given["diameter"] / 2]
    # Odd counts put points on the planes that the figures show.
    y, z = given["width"] / 2, given["height"] / 2
    return _centres((0, given["length"], 40), (-y, y, 7), (-z, z, 5))


def _numbers(case: Case, answer: Answer) -> dict[str, float]:
    """The outputs, or for the cavity the extreme velocities across its centre lines."""
    if case.problem != "cavity":
        return dict(answer.outputs)
    line = np.c_[np.full(4001, 0.5), np.linspace(0, 1, 4001)]
    u, v = answer.at(line)["u"], answer.at(line[:, ::-1])["v"]
    return {"least u": u.min(), "largest v": v.max(), "least v": v.min()}


def _rows(case: Case) -> pd.DataFrame:
    points, found = _points(case), []
    for mesh in case.finest:
        answer = case.solve(mesh)
        numbers = ", ".join(f"{name} {value:.9g}" for name, value in _numbers(case, answer).items())
        print(f"{case.problem} {case.parameters}, degree {mesh[0]}, {answer.size:,} unknowns: {numbers}", flush=True)
        found.append(dict(answer.at(points)))
    changes = errors(*found, case.up_to_constant)
    print("  The fields change by " + ", ".join(f"{name} {change:.1e}" for name, change in changes.items()))
    fields = found[-1] | {name: found[-1][name] - found[-1][name].mean() for name in case.up_to_constant}
    # Six decimals beyond a field's variation keep the rounding below the elements' error.
    fields = {name: values.round(6 - int(np.log10(values.std()) // 1)) + 0.0 for name, values in fields.items()}
    return pd.DataFrame({**case.parameters, **dict(zip("xyz", points.T, strict=False)), **fields})


def main() -> None:
    problems = list(dict.fromkeys(case.problem for case in CASES.values()))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=f"of {', '.join(problems)}; all by default")
    chosen = parser.parse_args().problems
    if unknown := set(chosen) - set(problems):
        parser.error(f"no such problem: {', '.join(sorted(unknown))}")
    for problem in chosen or problems:
        rows = pd.concat([_rows(case) for case in CASES.values() if case.problem == problem])
        rows.to_csv(FOLDER / f"{problem}.csv", index=False, float_format="%.9g", lineterminator="\n")


if __name__ == "__main__":
    main()
