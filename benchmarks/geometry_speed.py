"""The processor time to build a space with two regions, and to answer for 50,000 points in it."""

import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.geometry.shapes import make_shape
from pinnrun.geometry.space import Space

ANGLES = 2 * np.pi * np.arange(500) / 500
HOLES: list[tuple[int, str, dict[str, Any]]] = [
    (2, "disk", {"center": [0, 0], "radius": 0.3}),
    (2, "polygon", {"vertices": np.column_stack([0.8 * np.cos(ANGLES), 0.2 * np.sin(ANGLES)])}),
    (3, "cylinder", {"start": [0, 0, -1], "end": [0, 0, 1], "radius": 0.3}),
]


def milliseconds(call: Callable[[], object]) -> str:
    return f"{1000 * min(timeit.repeat(call, timer=time.process_time, number=1, repeat=5)):.0f} ms"


def report(dimension: int, kind: str, arguments: dict[str, Any]) -> None:
    symbols, ones = sp.symbols("x y z", real=True)[:dimension], np.ones(dimension)
    shapes, regions = {"hole": make_shape(kind, arguments, dimension)}, {"left": symbols[0] < 0.1, "right": None}
    unit = np.random.default_rng(0).random((50_000, dimension))
    start = time.process_time()
    space = Space(symbols, -ones, ones, shapes=shapes, domain="box - hole", regions=regions)
    domain, boundary = space.place("domain"), space.place("boundary")
    print(f"box - {kind}: measure {domain.measure:.6f}, built in {time.process_time() - start:.2f} s")
    inner = domain.locate(unit)[0]
    print("  locate, domain  ", milliseconds(lambda: domain.locate(unit)))
    print("  locate, boundary", milliseconds(lambda: boundary.locate(unit[:, 1:])))
    print("  contains        ", milliseconds(lambda: space.contains(2 * unit - 1)))
    print("  region_of       ", milliseconds(lambda: space.region_of(inner)))


if __name__ == "__main__":
    for hole in HOLES:
        report(*hole)
