"""Problems for the tests, written as a user would and read through a real file."""

import re
import tempfile
import textwrap
from pathlib import Path

import pytest

from pinnrun.errors import BadInput
from pinnrun.problem.build import build_problem
from pinnrun.problem.files import read_problem_file

ROD = """
coordinates: {x: [0, 1], t: [0, 2]}
fields: [u]
parameters:
  k: 0.5
equations:
  heat: u_t = k*u_xx
conditions:
  initial: u = sin(pi*x)
  xmin: u = 0
  xmax: u = 0
"""
SHEET = """
coordinates: {x: [0, 2], y: [0, 1]}
fields: [T]
equations:
  heat: lap(T) = 0
conditions:
  xmin: T = 300
  xmax: T = 301
  ymin, ymax: dn(T) = 0
"""
WALL = """
coordinates: {x: [0, 1]}
fields: [T]
regions:
  brick: {where: x < 0.25, parameters: {k: 1}}
  steel: {parameters: {k: 3}}
equations:
  heat: d(k*T_x, x) = 0
conditions:
  xmin: T = 0
  xmax: T = 1
  interface: [jump(T) = 0, jump(k*dn(T)) = 0]
"""


def build(text, say=lambda note: None, **files):
    """`files` are CSV texts, saved beside the problem."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, f"{name}.csv").write_text(content)
        path = Path(folder, "mine.yaml")
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return build_problem(read_problem_file(path), "mine", say)


def notes_on(text, **files):
    notes = []
    build(text, notes.append, **files)
    return notes


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


def assert_refused(text, *words, **files):
    """The message is short, and has the file's name and each of the words, whole."""
    with pytest.raises(BadInput) as caught:
        build(text, **files)
    message = str(caught.value)
    for word in ("mine.yaml", *words):
        assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", message), (word, message)
    assert len(message) < 600
    assert message.count("\n") < 4
