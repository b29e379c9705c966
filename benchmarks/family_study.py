"""How well a family's verdict and error bars hold: python benchmarks/family_study.py [NAME ...] [KEY=VALUE ...]

Each family of benchmarks/families is solved, and then scored at its corners and at designs that it has never seen,
against `exact` or else against single runs that are a hundred times as strict.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import pinnrun
from pinnrun.families.reading import Reading
from pinnrun.families.sample import graded_sample
from pinnrun.families.solving import MemberSolver

FOLDER = Path(__file__).parent / "families"
DESIGNS_IN_CLOSED_FORM, DESIGNS_SOLVED = 100, 8
# Toward the walls of the box, where layers lie.
SHARES = np.r_[np.geomspace(1e-6, 0.1, 20), 1 - np.geomspace(1e-6, 0.1, 20)]


def scored(result: pinnrun.FamilyResult) -> tuple[float, float]:
    """The first field's true error in the worst member, and the least share of a member's points within three ±."""
    family, field = result.answer.family, result.problem.fields[0]
    exact = family.drawn.source["spec"].get("exact", {}).get(field.name)
    designs = family.ranges.spread(DESIGNS_IN_CLOSED_FORM if exact else DESIGNS_SOLVED, 12345, 0.05)
    solver = MemberSolver(family, replace(result.settings, tolerance=result.settings.tolerance / 20))
    floor = result.answer.blend.of(field.components[0]).response.floor
    errors, covered = [], []
    for design in np.vstack([family.ranges.corners(), designs]) if exact else designs:
        member = family.member(design)
        points, weights = graded_sample(member, list((member.low + SHARES[:, None] * (member.high - member.low)).T), 2)
        reading = Reading(result.answer.blend, points, np.tile(design, (len(points), 1)))
        values = reading.values(field.expression)
        true = (
            reading.values(family.parse(exact, "exact"))
            if exact
            else solver.solve(design).values(field.expression, points)
        )
        if field.up_to_constant:
            true = true + (values - true) @ weights
        variation = np.hypot(np.sqrt(abs(true - true @ weights) ** 2 @ weights), floor)
        errors.append(np.sqrt(abs(values - true) ** 2 @ weights) / variation)
        covered.append((abs(values - true) <= 3 * abs(reading.errors(field.expression)) + 1e-12) @ weights)
    return max(errors), min(covered)


def main() -> None:
    overrides = [each for each in sys.argv[1:] if "=" in each]
    names = [each for each in sys.argv[1:] if "=" not in each] or sorted(each.stem for each in FOLDER.glob("*.yaml"))
    print("| Family | Parameters | Members | Seconds | Status | Estimate | True, at worst | Least within 3 ± |")
    for name in names:
        with tempfile.TemporaryDirectory() as out:
            file = FOLDER / f"{name}.yaml"
            result = pinnrun.run(file, "max_seconds=180", "figures=false", *overrides, out=out, quiet=True)
        metrics, verdict = result.metrics, result.metrics["verdict"]
        row = [f"`{name}`", len(result.problem.vary), metrics["steps"], f"{metrics['seconds']:.0f}", verdict["status"]]
        if verdict["status"] != "unreliable":
            error, covered = scored(result)
            row += [
                f"{verdict['estimated_error'][result.problem.fields[0].name]:.1e}",
                f"{error:.1e}",
                f"{covered:.0%}",
            ]
        print("|", " | ".join(map(str, row)), "|", *verdict["reasons"], flush=True)


if __name__ == "__main__":
    main()
