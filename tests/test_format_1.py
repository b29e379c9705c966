"""A run folder of format 1 opens, whole, in every later release. Never regenerate `format_1/`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pinnrun
from pinnrun.cli.main import main

KEPT = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(KEPT / "run", tmp_path / "run")


def test_it_predicts_what_it_did(folder, tmp_path):
    assert main(["predict", str(folder), str(KEPT / "predicted.csv"), "--out", str(tmp_path / "now.csv")]) == 0
    then, now = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (KEPT / "predicted.csv", tmp_path / "now.csv"))
    np.testing.assert_allclose(now, then, rtol=1e-9, atol=1e-11)
    assert pinnrun.load(folder).metrics == json.loads((KEPT / "run/metrics.json").read_text())


def test_it_is_compared(folder, tmp_path):
    assert main(["compare", str(folder), "--out", str(tmp_path / "compared")]) == 0
    assert "trusted" in (tmp_path / "compared/summary.csv").read_text()


def test_it_goes_on_toward_a_tighter_tolerance(folder, tmp_path):
    assert main(["resume", str(folder), "tolerance=1e-9", f"out={tmp_path / 'further'}"]) == 0
    assert pinnrun.load(tmp_path / "further").metrics["errors"]["u"]["spread"] < 1e-9
