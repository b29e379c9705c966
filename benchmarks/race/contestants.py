"""Who races, what each needs, and running each in a process of its own."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from benchmarks.race import ladder
from benchmarks.race.heat import Heat, Result

_LEVELS = 4


@dataclass(frozen=True)
class Contestant:
    """`module` must be importable, and `requirement` is what pip installs for it. pinnrun has none."""

    label: str
    run: Callable[[Heat, TextIO], Result]
    module: str
    requirement: str | None = None


def _launch(module: str, heat: Heat, log: TextIO, *more: str) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        words = [heat.problem, time.time(), heat.cap, heat.truth, result, *more]
        command = [heat.python, "-m", f"benchmarks.race.{module}", *map(str, words)]
        subprocess.run(command, stdout=log, stderr=log, check=True, timeout=heat.patience)
        return json.loads(result.read_text())


def _classical(heat: Heat, log: TextIO) -> Result:
    curve = []
    for level in range(_LEVELS):
        curve += _launch("with_classical", heat, log, str(level))["curve"]
        # A finer level takes several times as long.
        if curve[-1][0] > heat.cap / 4:
            break
    return {"curve": curve}


# The peers come first, since pinnrun's ladder ends by their errors.
CONTESTANTS = {
    "jinns": Contestant("jinns", partial(_launch, "with_jinns"), "jinns", "jinns>=1.10,<1.11"),
    "scimba": Contestant("scimba", partial(_launch, "with_scimba"), "scimba_jax", "scimba>=1.4,<1.5"),
    "deepxde": Contestant("DeepXDE", partial(_launch, "with_deepxde"), "deepxde", "deepxde>=1.15,<1.16"),
    "pytorch": Contestant("plain PyTorch", partial(_launch, "with_pytorch"), "torch", "torch>=2.10"),
    "classical": Contestant("classical solver", _classical, "skfem", "scikit-fem>=12"),
    "network": Contestant("pinnrun, network alone", ladder.network, "pinnrun.cli.main, torch"),
    "patches": Contestant("pinnrun with patches", ladder.patches, "pinnrun.cli.main, torch"),
}


def missing(names: list[str], python: str) -> str:
    """Who cannot be imported, and the mend. The imports also spare each contestant's first run a cold disk."""
    faults, wanted = [], {}
    for contestant in (CONTESTANTS[name] for name in names):
        interpreter = python if contestant.requirement else sys.executable
        done = subprocess.run([interpreter, "-c", f"import {contestant.module}"], capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            faults.append(f"{contestant.label} cannot run: {reason}")
            wanted.setdefault(interpreter, []).append(contestant.requirement or ".")
    mends = [shlex.join([each, "-m", "pip", "install", *dict.fromkeys(listed)]) for each, listed in wanted.items()]
    return "\n".join([*faults, "Leave these out with --only, or install them:", *mends]) if faults else ""
