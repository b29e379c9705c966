"""Measured input as a function of one to three arguments."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.data.columns import Columns
from pinnrun.data.labels import CASE
from pinnrun.errors import BadInput
from pinnrun.problem.entries import Entry
from pinnrun.problem.interpolation import Interpolant, interpolant, snapped
from pinnrun.problem.sources import FILE_KEYS, Sources, column_choices


class Table(sp.Function):
    """A derivative of one table's interpolant, of some `orders` along its `arguments`. `holds` is `ends: hold`."""

    is_real = True

    label: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]]
    orders: ClassVar[tuple[int, ...]]
    rows: ClassVar[Interpolant]
    holds: ClassVar[bool]
    of_orders: ClassVar[Callable[[tuple[int, ...]], type["Table"]]]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        orders = tuple(order + (axis == argindex) for axis, order in enumerate(self.orders, 1))
        return sp.S.Zero if max(orders) > self.rows.degree else type(self).of_orders(orders)(*self.args)

    def spelt(self) -> str:
        """Its name, as in `load'` or `k_xy`."""
        if len(self.orders) == 1:
            return self.label + "'" * self.orders[0]
        along = "".join(name * order for name, order in zip(self.arguments, self.orders, strict=True))
        return f"{self.label}_{along}" if along else self.label


def read_table(
    name: str,
    arguments: tuple[str, ...],
    entry: Entry,
    sources: Sources,
    read_number: Callable[[Entry], float],
    reserved: Sequence[str],
) -> type[Table]:
    entry.having(*FILE_KEYS, "ends", required=["source"])
    holds = sources.all_hold or (entry["ends"].given and bool(entry["ends"].choice(["hold"], "a choice here")))
    wanted = dict.fromkeys([*arguments, name]) | column_choices(
        entry["columns"].having(*arguments, name, *[CASE] * bool(sources.files.case))
    )
    is_new = sources.key(entry) is None
    columns = sources.read(entry, wanted, read_number, coordinates=arguments, reserved=reserved)
    if np.isnan(columns.values[name]).all():
        raise entry.fault(f"it has no rows for this case. Add them, or give {name} a value under `cases`.")
    # SymPy's printers go by the class's name. They would take a table `gamma` for their own function, and one
    # case's table for another's.
    digest = hashlib.sha256(b"".join(each.tobytes() for each in columns.values.values())).hexdigest()[:16]
    if (title := f"table_{name}_{digest}") not in sources.tables:
        with entry.blamed():
            rows = interpolant(*_distinct_rows(columns, name, arguments))
            if is_new:
                rows.check()
        if is_new and len(arguments) > 1:
            sources.say(f"{entry.key}: {rows.description}")
        sources.tables[title] = _function(name, title, arguments, rows, holds)
    return sources.tables[title]


def _distinct_rows(columns: Columns, name: str, arguments: Sequence[str]) -> tuple[Array, Array]:
    if np.iscomplexobj(columns.values[name]):
        raise BadInput("a table holds real values. Make one for each part of a complex quantity.")
    present = np.flatnonzero(np.isfinite(columns.values[name]))
    along = [columns.values[argument][present] for argument in arguments]
    points, values = np.column_stack(list(map(snapped, along)) if len(along) > 1 else along), columns.values[name]
    order = np.lexsort(points.T[::-1])
    points, present = points[order], present[order]
    values, repeats = values[present], np.all(points[1:] == points[:-1], axis=1)
    if len(clashes := np.flatnonzero(repeats & (values[1:] != values[:-1])) + 1):
        where = ", ".join(map("{} = {:g}".format, arguments, points[clashes[0]]))
        raise BadInput(f"{columns.locate(int(present[clashes[0]]))} gives a second value at {where}. Keep one.")
    for argument, spread in zip(arguments, np.ptp(points, axis=0), strict=True):
        if not spread:
            raise BadInput(f"a table needs at least two rows that differ in {argument}, but has one value of it.")
    kept = np.append(True, ~repeats)
    return points[kept], values[kept]


def _function(name: str, title: str, arguments: tuple[str, ...], rows: Interpolant, holds: bool) -> type[Table]:
    low, high = (rows.low, rows.high) if holds else rows.extent

    @cache
    def of_orders(orders: tuple[int, ...]) -> type[Table]:
        def evaluate(*given: Array) -> Array:
            points = np.stack(np.broadcast_arrays(*(np.asarray(each, float) for each in given)), axis=-1)
            inside = points.clip(low, high)
            # The slack keeps the slope at an end that rounding has just missed.
            held = ((abs(points - inside) > 1e-9 * (high - low)) & (np.array(orders) > 0)).any(axis=-1)
            return rows.at(inside.reshape(-1, len(orders)), orders).reshape(held.shape) * ~held

        members = {"label": name, "arguments": arguments, "orders": orders, "rows": rows, "holds": holds}
        functions = {"of_orders": staticmethod(of_orders), "_imp_": staticmethod(evaluate)}
        return type("_".join([title, *map(str, orders)]), (Table,), {**members, **functions, "nargs": len(orders)})

    return of_orders((0,) * len(arguments))
