"""Measurements and reference data: the rows of a file, or the plan for drawing synthetic ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.data.columns import Columns
from pinnrun.data.labels import CASE
from pinnrun.problem import limits
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.files import SYNTHETIC
from pinnrun.problem.laws import is_used
from pinnrun.problem.model import Observation, Problem, Synthetic
from pinnrun.problem.reading import check_fits_place, read_expression, read_number, read_positive
from pinnrun.problem.scope import Scope
from pinnrun.problem.sensors import Series, needed_coordinates, stacked
from pinnrun.problem.sources import FILE_KEYS, Sources, column_choices, per_column
from pinnrun.problem.symbols import DOMAIN

# How far outside the domain a row may lie, as a share of its size: files round their coordinates.
_SLACK = 1e-6
_DEFAULT_POINTS = 1000


def in_domain(problem: Problem, points: Array) -> Array:
    inside = problem.space.contains(points[:, problem.space_axes], slack=_SLACK)
    if (axis := problem.time_axis) is not None:
        beyond = abs(points - points.clip(problem.low, problem.high)) / (problem.high - problem.low)
        inside = inside & (beyond[:, axis] <= _SLACK)
    return inside


@dataclass(frozen=True)
class ObservationReader:
    problem: Problem
    scope: Scope
    sources: Sources
    say: Callable[[str], None]

    def observation(self, name: str, entry: Entry) -> Observation | None:
        """None if its file has readings only of other cases."""
        entry.having(*FILE_KEYS, "sigma", "robust", "synthetic", required=["source"])
        if entry["source"].value == SYNTHETIC:
            return self._synthetic(name, entry)
        if entry["synthetic"].given:
            raise entry.fault(f"`synthetic` applies only to `source: {SYNTHETIC}`. Remove it.")
        if (table := self._table(entry)) is None:
            return None
        locate, points, series = self._read(entry, table)
        if len(outside := np.flatnonzero(~in_domain(self.problem, points))):
            where = ", ".join(map("{} = {:.8g}".format, self._coordinate_names, points[outside[0]]))
            raise entry.fault(
                f"{locate(int(outside[0]))} lies outside the domain, at {where} ({len(outside):,} of "
                f"{len(points):,} rows do).\nWiden `coordinates`, remove those rows, or convert units with `factor`."
            )
        found = self._assembled(name, entry, points, series, locate if self.sources.origins else None)
        return replace(found, of_one_case=bool(self.sources.files.case) and not table.shared)

    def reference(self, entry: Entry) -> Observation | None:
        """A reference may cover more than the problem does, as when the time is cut short."""
        values = self._parameter_values(entry.having(*FILE_KEYS, "parameters", required=["source"])["parameters"])
        if (table := self._table(entry, list(values))) is None:
            return None
        if not len(table := table.where(values)):
            lack = f"the file has no rows for {', '.join(f'{name} = {value:g}' for name, value in values.items())}"
            if any(each.synthetic for each in self.problem.observations):
                raise entry.fault(f"{lack}, so no observations can be drawn from it. Use values that it has.")
            self.say(f"{entry.key}: {lack}, so the run is not scored against it")
            return None
        _, points, series = self._read(entry, table)
        inside = in_domain(self.problem, points)
        if not inside.any():
            raise entry.fault("no row lies in the domain. Check `columns`, and convert units with `factor`.")
        if not inside.all():
            self.say(f"{entry.key}: {np.sum(~inside):,} rows lie outside the domain and are left out")
        series = [replace(each, values=each.values[inside]) for each in series]
        return self._assembled("reference", entry, points[inside], series)

    @property
    def _coordinate_names(self) -> list[str]:
        return [each.name for each in self.problem.coordinates]

    def _parameter_values(self, names: Entry) -> dict[str, float]:
        """An unknown constant counts at its truth. Without one, it matches no row."""
        known = dict(self.problem.parameters)
        for each in (each for each in self.problem.unknowns if not each.of):
            known[each.name] = np.nan if each.truth is None else float(each.truth)
        chosen = [item.choice(list(known), "a parameter") for item in names.elements()]
        return {name: known[name] for name in chosen}

    def _measured(self, entry: Entry) -> list[str]:
        """The labels in `columns` that say what was measured, and not where."""
        places = [*self._coordinate_names, *[CASE] * bool(self.sources.files.case)]
        return [label for label in column_choices(entry["columns"]) if label not in places]

    def _table(self, entry: Entry, parameters: Sequence[str] = ()) -> Columns | None:
        """The columns of any `parameters` are read as those of coordinates are."""
        names, chosen = [*parameters, *self._coordinate_names], column_choices(entry["columns"])
        stated = [self._expression(entry, label) for label in self._measured(entry) if label not in parameters]
        needed = [*parameters, *needed_coordinates(self.problem, stated)]
        coordinates = [name for name in names if name in chosen or name in needed]
        optional = [] if stated else self._nameable()
        table = self.sources.read(
            entry,
            {**dict.fromkeys(coordinates), **chosen},
            partial(read_number, self.scope),
            coordinates=coordinates,
            optional=optional,
            reserved=self.scope.varying(),
        )
        if not (columns := [values for label, values in table.values.items() if label not in names]):
            raise entry.fault(
                f"no header of {shown(entry['source'].value.rpartition('/')[2])} names a field "
                f"({', '.join(optional[:8])}). Say which column holds what in `columns`."
            )
        return None if np.isnan(columns).all() else table

    def _read(self, entry: Entry, table: Columns) -> tuple[Callable[[int], str], Array, list[Series]]:
        """Where each point is in the file, the points, and what was measured at them."""
        names = self._coordinate_names
        series = self._series(entry, {label: values for label, values in table.values.items() if label not in names})
        for each in series if table.shared else ():
            if self._is_of_one_case(each.expression):
                raise entry.fault(
                    f"nothing says in which case {each.label} was measured. Give the file a column `{CASE}`, name "
                    f"that column as in `columns: {{{CASE}: Run}}`, or say `{CASE}: {self.sources.files.case}`."
                )
        if table.values.keys() >= set(names):
            return table.locate, np.column_stack([table.values[name] for name in names]), series
        return stacked(self.problem, table, series)

    def _is_of_one_case(self, expression: sp.Expr) -> bool:
        own = [each for each in self.problem.unknowns if self.scope.declared[each.name].entry["per_case"].flag()]
        return expression.has(*self.problem.components) or any(is_used(each.symbol, [expression]) for each in own)

    def _nameable(self) -> list[str]:
        """What a header may name: anything declared that holds a field and can be evaluated at a point."""
        names = []
        for name, declared in {**self.scope.outputs, **self.scope.declared}.items():
            if declared.of and (not declared.arguments or name in [each.name for each in self.problem.unknowns]):
                value = self.scope.named(name)
                if isinstance(value, sp.Expr) and value.has(AppliedUndef) and value.free_symbols:
                    names += [name, f"{name}.re", f"{name}.im"] if value.has(sp.I) else [name]
        return sorted(names, key=lambda name: name not in self.scope.declared)

    def _expression(self, entry: Entry, label: str) -> sp.Expr:
        if label == CASE and CASE not in self.scope.declared:
            raise entry["columns"].fault("it has a column of cases, but the problem has no `cases`. Declare them.")
        column = Entry(entry["columns"].key, re.sub(r"^(\w+)\.(re|im)$", r"\2(\1)", label))
        expression = read_expression(self.scope, column)
        with self.scope.reading(column):
            check_fits_place(expression, DOMAIN, False)
        if not expression.has(AppliedUndef, *(unknown.symbol for unknown in self.problem.unknowns)):
            raise column.fault(f"{shown(label)} is not a coordinate, and holds no field or unknown. Remove it.")
        return expression

    def _series(self, entry: Entry, columns: Mapping[str, Array]) -> list[Series]:
        sigmas = self._sigmas(entry, list(columns))
        return [
            Series(label, self._expression(entry, label), each, sigmas.get(label)) for label, each in columns.items()
        ]

    def _assembled(
        self,
        name: str,
        entry: Entry,
        points: Array,
        series: list[Series],
        locate: Callable[[int], str] | None = None,
        synthetic: Synthetic | None = None,
    ) -> Observation:
        found = []
        for each in series:
            label, values, (real, imaginary) = each.label, each.values, parts(each.expression)
            if imaginary == 0 and np.iscomplexobj(values) and np.nansum(abs(values.imag)) > 0:
                raise entry.fault(f"the column for {label} is complex, but {label} is real. Give its real part.")
            if imaginary == 0:
                found.append((label, real, values.real, each.sigma))
            else:
                found.append((f"{label}.re", real, values.real, each.sigma))
                found.append((f"{label}.im", imaginary, np.where(np.isnan(values), np.nan, values.imag), each.sigma))
        if synthetic is None and not (found := [column for column in found if not np.isnan(column[2]).all()]):
            raise entry.fault("every measured cell is empty. Check `columns`.")
        labels, expressions, columns, sigma = zip(*found, strict=True)
        table = np.column_stack(columns)
        points, robust = points.clip(self.problem.low, self.problem.high), entry["robust"].flag()
        every = Observation(
            name, labels, expressions, points, table, sigma, synthetic, robust, self.problem.coordinates, locate
        )
        return every.taken(~np.isnan(table).all(axis=1))

    def _sigmas(self, entry: Entry, labels: list[str]) -> dict[str, float]:
        sigma = entry["sigma"]
        if sigma.given and not isinstance(sigma.value, Mapping):
            return dict.fromkeys(labels, read_positive(self.scope, sigma))
        chosen = per_column(sigma, labels, column_choices(entry["columns"]))
        return {label: read_positive(self.scope, item) for label, item in chosen.items()}

    def _synthetic(self, name: str, entry: Entry) -> Observation:
        for key in FILE_KEYS:
            if key not in ("columns", CASE) and entry[key].given:
                raise entry.fault(f"`{key}` applies to a file, not to `source: {SYNTHETIC}`. Remove it.")
        plan = entry["synthetic"].having("points", "times", "noise")
        times = tuple(map(self._time, plan["times"].elements()))
        counts = tuple(map(self._count, plan["points"].elements())) or (_DEFAULT_POINTS,)
        if len(counts) not in (1, len(times)):
            raise plan["points"].fault(f"got {len(counts)} counts for {len(times)} times. Give one, or one for each.")
        if max(counts) * max(len(times), 1) > limits.SYNTHETIC_POINTS:
            raise plan["points"].fault(f"at most {limits.SYNTHETIC_POINTS:,} points are drawn in all. Ask for fewer.")
        noise = read_number(self.scope, plan["noise"]) if plan["noise"].given else 0.0
        if noise < 0:
            raise plan["noise"].fault(f"got {noise:g}, but the noise is a fraction from zero up, such as 0.01.")
        columns = dict.fromkeys(self._measured(entry) or [each.name for each in self.problem.fields], np.empty(0))
        points = np.empty((0, len(self.problem.coordinates)))
        return self._assembled(name, entry, points, self._series(entry, columns), None, Synthetic(counts, times, noise))

    def _count(self, entry: Entry) -> int:
        count = read_positive(self.scope, entry)
        if not count.is_integer():
            raise entry.fault(f"got {count:g}, but this takes a whole number.")
        return int(count)

    def _time(self, entry: Entry) -> float:
        if (axis := self.problem.time_axis) is None:
            raise entry.fault("the problem has no time t. Remove `times`.")
        time, low, high = read_number(self.scope, entry), self.problem.low[axis], self.problem.high[axis]
        if not low - _SLACK * (high - low) <= time <= high + _SLACK * (high - low):
            raise entry.fault(f"{time:g} is outside the range of t, [{low:g}, {high:g}]. Change one of them.")
        return float(np.clip(time, low, high))
