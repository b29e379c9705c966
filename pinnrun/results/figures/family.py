"""The figures of a family: its outputs against its parameters, its extreme members, and where it was solved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from pinnrun.arrays import Array
from pinnrun.families.answer import FamilyAnswer, MemberSolution
from pinnrun.families.reading import at_designs
from pinnrun.geometry.roots import lattice
from pinnrun.reference.reference import Reference
from pinnrun.results.figures import fields
from pinnrun.results.figures.bands import band
from pinnrun.results.figures.cuts import cuts_through
from pinnrun.results.figures.panels import Image, Panel, Series, in_rows, shared, stacked
from pinnrun.results.figures.render import save
from pinnrun.results.figures.run import draw_figures, paged
from pinnrun.results.figures.samples import sample
from pinnrun.results.figures.sliders import write_sliders
from pinnrun.results.figures.training import logged
from pinnrun.results.figures.view import RunView

_ALONG, _ACROSS = 101, 61
_MOST_OUTPUTS, _MOST_PAIRS = 8, 6
# A positive range of more than this ratio is drawn by its logarithm.
_WIDE = 10


def draw_family(
    answer: FamilyAnswer,
    reference: Reference | None,
    fresh: Sequence[Array],
    worst: Array | None,
    history: Sequence[Mapping[str, float]],
    folder: Path,
    animate: bool,
) -> None:
    """`fresh` are the designs that checked it. The drawn member gets the figures of a single run too."""
    (out := folder / "figures").mkdir(exist_ok=True)
    with np.errstate(all="ignore"):
        curves = _curves(answer)
        figures: dict[str, Sequence[Sequence[Panel | None]]] = {
            "designs": [
                row for panels in curves.values() for row in in_rows(panels, 3 if len(panels) in (5, 6) else 4)
            ],
            "design_maps": in_rows(list(_maps(answer, curves)), 2),
            "extremes": stacked(list(_extremes(answer, worst))),
            "members": in_rows([*_members(answer, fresh, worst), *_history(history)], 3),
        }
        for name, spec in paged(figures).items():
            save(spec, out / f"{name}.png")
        write_sliders(answer, out)
    drawn = MemberSolution(answer, answer.family.design, answer.problem)
    errors = drawn.errors if answer.credible else None
    draw_figures(RunView(answer.problem, drawn, reference, errors=errors, is_solved=False), folder, animate)


def _curves(answer: FamilyAnswer) -> dict[str, list[Panel]]:
    """For each output, a panel along each parameter, with the others as in the drawn member."""
    ranges, found = answer.ranges, dict[str, list[Panel]]()
    for axis, name in enumerate(ranges.names):
        designs = np.tile(answer.family.design, (_ALONG, 1))
        designs[:, axis] = ranges.designs(np.linspace(0, 1, _ALONG)[:, None])[:, axis]
        designs = np.vstack([designs, answer.family.design])
        columns, x = answer.columns(answer.numbers, at_designs(answer.blend, designs), errors=True), designs[:, axis]
        for output in [each for each in columns if not each.endswith(".error")][:_MOST_OUTPUTS]:
            y, errors = columns[output], columns[f"{output}.error"]
            series = [
                *band(x[:-1], y[:-1], errors[:-1], label=""),
                Series(x[:-1], y[:-1]),
                Series(x[-1:], y[-1:], "", "discs", "black"),
            ]
            largest = f", ± up to {np.nanmax(errors):.1g}" if np.any(errors > 0) else ""
            found.setdefault(output, []).append(
                Panel(output + largest, name, series=series, log_x=_is_wide(answer, axis))
            )
    return {name: shared(panels) for name, panels in found.items()}


def _maps(answer: FamilyAnswer, curves: Mapping[str, Sequence[Panel]]) -> Iterator[Panel]:
    """Each output over the two parameters that move it most, beside its error."""
    ranges = answer.ranges
    for output, panels in curves.items() if len(ranges) > 1 else ():
        pair = sorted(np.argsort([-np.nan_to_num(np.ptp(each.series[-2].y)) for each in panels], kind="stable")[:2])
        ticks = [
            (np.geomspace if _is_wide(answer, axis) else np.linspace)(ranges.low[axis], ranges.high[axis], _ACROSS)
            for axis in pair
        ]
        designs = np.tile(answer.family.design, (_ACROSS**2, 1))
        designs[:, pair] = lattice(ticks)
        name = output if output in answer.numbers else output.rpartition(".")[0]
        columns = answer.columns({name: answer.numbers[name]}, at_designs(answer.blend, designs), errors=True)
        (x_label, x), (y_label, y) = (_flat(answer, axis, each) for axis, each in zip(pair, ticks, strict=True))
        for title, key in ((output, output), (f"± of {output}", f"{output}.error"))[: 1 + answer.credible]:
            image = Image(columns[key].reshape(_ACROSS, _ACROSS), error=key != output)
            yield Panel(title, x_label, y_label, image=image, x_range=(x[0], x[-1]), y_range=(y[0], y[-1]))


def _extremes(answer: FamilyAnswer, worst: Array | None) -> Iterator[Sequence[Panel]]:
    """The first field at both ends of each range and, of several, with all at their ends. Last, the worst member."""
    ranges, drawn = answer.ranges, answer.family.design
    for axis, name in enumerate(ranges.names):
        ends = [np.where(np.arange(len(ranges)) == axis, end, drawn) for end in (ranges.low, ranges.high)]
        yield [_field(answer, each, f"{name} = {each[axis]:.4g}") for each in ends]
    if len(ranges) > 1:
        yield [_field(answer, ranges.low, "all lowest"), _field(answer, ranges.high, "all highest")]
    if worst is not None:
        yield [_field(answer, worst, "the worst member"), _field(answer, drawn, "the drawn member")]


def _field(answer: FamilyAnswer, design: Array, words: str) -> Panel:
    member, field = answer.member(design), answer.problem.fields[0]
    problem = replace(member.problem, figures={})
    cut = cuts_through(RunView(problem, member), range(len(problem.coordinates)))[-1]
    shown = sample(field.name, field.expression, replace(cut, count=min(cut.count, 401 if len(cut.axes) == 1 else 96)))[
        0
    ]
    panel = fields.curves([shown])[0] if len(cut.axes) == 1 else shown.panel
    return replace(panel, title=f"{panel.title}: {words}")


def _members(answer: FamilyAnswer, fresh: Sequence[Array], worst: Array | None) -> Iterator[Panel]:
    ranges, count = answer.ranges, len(answer.ranges)
    groups = {
        "solved": (answer.blend.designs, "dots"),
        "checked": (np.reshape(fresh, (-1, count)), "rings"),
        "worst": (np.reshape([] if worst is None else worst, (-1, count)), "discs"),
    }
    if count == 1:
        series = [
            Series(own[:, 0], np.full(len(own), row), "", "rings", row) for row, (own, _) in enumerate(groups.values())
        ]
        yield Panel("members", ranges.names[0], series=series, log_x=_is_wide(answer, 0), y_names=list(groups))
    pairs = list(combinations(range(count), 2))
    for x, y in pairs if len(pairs) <= _MOST_PAIRS else pairwise(range(count)):
        series = [
            Series(own[:, x], own[:, y], label * ((x, y) == (0, 1)), style, color)
            for color, (label, (own, style)) in enumerate(groups.items())
        ]
        yield Panel(
            "members", ranges.names[x], ranges.names[y], series, log_x=_is_wide(answer, x), log_y=_is_wide(answer, y)
        )


def _history(rows: Sequence[Mapping[str, float]]) -> list[Panel]:
    series = [
        logged(rows, "estimated_error", "expected", "black", "marked"),
        logged(rows, "checked_error", "measured", 1, "rings"),
    ]
    return [Panel("error of the worst member", "members", series=series, log_y=True)] if rows else []


def _is_wide(answer: FamilyAnswer, axis: int) -> bool:
    return bool(0 < _WIDE * answer.ranges.low[axis] < answer.ranges.high[axis])


def _flat(answer: FamilyAnswer, axis: int, ticks: Array) -> tuple[str, Array]:
    """A map's pixels are even, so a wide range is labelled by its logarithm."""
    name = answer.ranges.names[axis]
    return (f"log10({name})", np.log10(ticks)) if _is_wide(answer, axis) else (name, ticks)
