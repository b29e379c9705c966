"""Answers kept in the user's cache folder. A cache that is damaged or cannot be written only costs time."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import sympy as sp

from pinnrun.atomic import replacing
from pinnrun.problem.tables import Table as Tabulated
from pinnrun.problem.user_functions import Call
from pinnrun.reference.solver.convergence import Answer
from pinnrun.reference.solver.evolution import Evolution
from pinnrun.reference.solver.table import Axis, Table

KEPT_FILES = 40
AXIS_PARTS = ("edges", "stencils", "positions")


def path_for(evolution: Evolution) -> Path | None:
    """Named after all that the answer depends on: the mathematics, the data of tables, and the solver's code.

    Nothing names what a Python function does, so an answer that depends on one is not kept.
    """
    digest = hashlib.sha256()
    for part in (evolution.fields, evolution.span, evolution.times, list(evolution.initial), list(evolution.joints)):
        digest.update(repr(part).encode())
    for expressions in (evolution.equations, evolution.initial.values(), *evolution.joints.values()):
        if any(each.has(Call) for each in expressions):
            return None
        digest.update(sp.srepr(list(expressions)).encode())
        for table in sorted({type(call) for each in expressions for call in each.atoms(Tabulated)}, key=str):
            digest.update(table.rows.points.tobytes() + table.rows.values.tobytes() + bytes([table.holds]))
    for module in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(module.read_bytes())
    return platformdirs.user_cache_path("pinnrun") / "references" / f"{digest.hexdigest()[:32]}.npz"


def load(path: Path) -> Answer | None:
    # The archive's checksums catch damage, which NumPy and zipfile report through many types of exception.
    with suppress(Exception), path.open("rb") as stream, np.load(stream) as file:
        x, t = (Axis(*(file[f"{axis}_{part}"] for part in AXIS_PARTS)) for axis in "xt")
        table = Table(x, t, file["values"], file["amplitudes"], file["rates"])
        return Answer(table, float(file["accuracy"]), str(file["method"]))
    return None


def save(path: Path, answer: Answer) -> None:
    """Readers see the whole file or none. The oldest files make room."""
    table = answer.table
    arrays = {f"{axis}_{part}": getattr(getattr(table, axis), part) for axis in "xt" for part in AXIS_PARTS}
    arrays |= {"values": table.values, "amplitudes": table.amplitudes, "rates": table.rates}
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            np.savez(draft, accuracy=answer.accuracy, method=answer.method, **arrays)
        for old in sorted(path.parent.glob("*.npz"), key=lambda each: each.stat().st_mtime)[:-KEPT_FILES]:
            old.unlink()
