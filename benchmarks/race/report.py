"""The tables of the results in a folder."""

import math
from pathlib import Path

from benchmarks.race.courses import COURSES, GOALS
from benchmarks.race.figure import draw
from benchmarks.race.heat import PEERS
from benchmarks.race.lines import Line, read_lines

_KEY = """\
Seconds from the start of the process to each relative error. A dash is an error that was not reached within the cap,
or for pinnrun one that it was not asked for. A ratio above 1 is pinnrun's lead. One with > or < is a bound: for
whoever did not arrive, it takes the time that they had."""


def write_report(folder: Path) -> str:
    found = read_lines(folder)
    if not found:
        return f"{folder} holds no results."
    text = "\n\n".join([_KEY, *(_section(problem, lines) for problem, lines in found.items())])
    (folder / "results.md").write_text(text + "\n", encoding="utf-8")
    draw(found).savefig(folder / "race.png", dpi=90)
    return text


def _section(problem: str, lines: list[Line]) -> str:
    head = ["Seconds to", *(f"1e{math.log10(goal):.0f}" for goal in GOALS), "Least error"]
    rows = [head, ["---"] * len(head), *map(_times, lines), *_ratios(lines)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    caps = " or ".join(dict.fromkeys(f"{line.limit:g}" for line in lines if not line.without_compiling))
    remarks = [f"The cap was {caps} s", *(f"{line.label} {line.remark}" for line in lines if line.remark)]
    return f"## {COURSES[problem].title}\n\n{table}\n\n{'; '.join(remarks)}."


def _rounded(number: float) -> str:
    return f"{number:.{1 if number < 9.95 else 0}f}" if math.isfinite(number) else "–"


def _times(line: Line) -> list[str]:
    least = f"{line.least_error:.1e}" if math.isfinite(line.least_error) else "–"
    return [line.label, *(_rounded(line.time_to(goal)) for goal in GOALS), least]


def _ratios(lines: list[Line]) -> list[list[str]]:
    peers = [line for line in lines if line.contestant in PEERS]
    rivals = {
        "Faster peer": [line for line in peers if not line.without_compiling],
        "Faster peer without compiling": [line for line in peers if line.without_compiling],
        "DeepXDE": [line for line in lines if line.contestant == "deepxde"],
    }
    return [
        [f"**{label} ÷ network**", *(_ratio(others, network, goal) for goal in GOALS), ""]
        for network in lines
        if network.contestant == "network"
        for label, others in rivals.items()
        if others
    ]


def _ratio(rivals: list[Line], network: Line, goal: float) -> str:
    theirs, ours = min(line.time_to(goal) for line in rivals), network.time_to(goal)
    if math.isinf(theirs) and math.isinf(ours):
        return "–"
    if math.isinf(theirs):
        return f"> {_rounded(min(line.limit for line in rivals) / ours)}×"
    if math.isinf(ours):
        return f"< {theirs / network.limit:.2f}×"
    return f"{theirs / ours:.2f}×" if theirs < ours else f"{_rounded(theirs / ours)}×"
