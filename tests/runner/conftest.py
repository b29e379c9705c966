import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from pinnrun.cli.main import main

# Small, yet with time, a reference and a data file, so that every part of a run has something to keep.
COOLING = """\
coordinates:
  x: [0, 1]
  t: [0, 0.1]
fields: [u]
parameters:
  k: 1
tables:
  heating(t): {source: heating.csv}
equations:
  heat: u_t = k*u_xx + heating*sin(pi*x)
conditions:
  initial: u = sin(pi*x)
  xmin, xmax: u = 0
exact:
  u: sin(pi*x)*(2 + (k*pi^2 - 2)*exp(-k*pi^2*t))/(k*pi^2)
outputs:
  middle: u(0.5, 0.1)
recipe:
  tolerance: null
  figures: false
  representation: {name: plain, width: 6, depth: 2}
  sampler: {points: 64}
  schedule: naive
  optimizer: {steps: 5}
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def write_cooling(folder):
    (folder / "heating.csv").write_text("t,heating\n0,2\n0.05,2\n0.1,2\n")
    (folder / "cooling.yaml").write_text(COOLING)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The real entry point, called in a folder that holds cooling.yaml. Words are split at spaces."""
    monkeypatch.chdir(tmp_path)
    write_cooling(tmp_path)

    def call(line, *more, expect=0):
        outcome = Outcome(main([*line.split(), *more]), *capsys.readouterr())
        assert outcome.status == expect, outcome.out + outcome.err
        return outcome

    return call


@pytest.fixture
def metrics():
    return lambda folder: json.loads(Path(folder, "metrics.json").read_text())


@pytest.fixture
def numbers(metrics):
    """All that a run found and logged, without its times."""

    def read(folder):
        found = {key: value for key, value in metrics(folder).items() if key != "seconds"}
        rows = [line.split(",") for line in Path(folder, "history.csv").read_text().splitlines()]
        return found, [row[:1] + row[2:] for row in rows]

    return read


@pytest.fixture
def contents():
    return lambda folder: {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}
