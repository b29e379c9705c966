"""The manual's files, commands and code do what it says."""

import json
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pinnrun
from pinnrun.cli.main import main
from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.control.driver import Driver
from pinnrun.control.rules import RULES
from pinnrun.runner.prepare import read_checked
from pinnrun.sampling.samplers import SAMPLERS
from pinnrun.training.optimizers import OPTIMIZERS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each block of code, with its language and the text before it."""
    return re.findall(r"(.*?)```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_gives_its_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for before, language, code in blocks(ROOT / "docs/tutorial.md"):
        if language == "sh":
            assert [main(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * code.count("\n")
        elif language == "python":
            exec(code, names)
        else:
            Path(re.findall(r"as `(.+?)`", before)[-1]).write_text(code)
    m = np.sqrt(4 * 40 / (200 * 0.005))
    end, c, s = 40 / (m * 200), np.cosh(m * 0.08), np.sinh(m * 0.08)
    power = 200 * np.pi * 0.005**2 / 4 * m * 70 * (s + end * c) / (c + end * s)
    assert json.loads(Path("fine/metrics.json").read_text())["outputs"]["power"] == pytest.approx(power, rel=1e-7)
    assert f"about {power:.2f} W" in (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    assert names["tip"] == pytest.approx(20 + 70 / (c + end * s), rel=1e-8)
    assert pinnrun.load("found").metrics["unknowns"]["h"]["value"] == pytest.approx(31, abs=0.5)


def test_the_guide_to_calibrating_finds_what_was_simulated(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    shipped = "".join(path.read_text(encoding="utf-8") for path in Path("examples/heater").glob("*.yaml"))
    for _, language, code in blocks(ROOT / "docs/calibrating.md"):
        if language == "sh":
            words = shlex.split(code, comments=True)[1:]
            assert main(words + ["figures=false"] * words[0].startswith("problem=")) == 3 * ("exits with 3" in code)
        elif language == "yaml":
            assert set(code.splitlines()) <= set(shipped.splitlines())
    found = {path.parent.name: json.loads(path.read_text()) for path in Path("outputs").glob("*/*/metrics.json")}
    assert [found[name]["verdict"]["findings"][0]["cause"] for name in ("first", "both")] == ["outliers", "misfit"]
    rig = runpy.run_path(ROOT / "scripts/simulate_heater.py")
    for name, truth in {"C_heater": rig["HEATER"], "C_block": rig["BLOCK"], "contact": rig["CONTACT"]}.items():
        unknown = found["final"]["unknowns"][name]
        assert abs(unknown["value"] - truth) < 3 * unknown["std"] < 0.05 * truth
    forecast = np.genfromtxt("outputs/heater/forecast.csv", delimiter=",", names=True)
    truths = np.interp(forecast["t"], rig["TIMES"], rig["temperatures"](10)[:, 1])
    assert np.all(np.abs(forecast["T_block"] - truths) < 4 * forecast["T_blockerror"])
    assert forecast["T_blockerror"].max() < 0.2


def test_the_guide_to_designing_finds_the_critical_radius(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for _, language, code in blocks(ROOT / "docs/designing.md"):
        if language == "csv":
            Path("designs.csv").write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "yaml":
            assert code in Path("mine.yaml").read_text(encoding="utf-8")
        for words in (shlex.split(line)[1:] for line in code.splitlines() if language == "sh"):
            assert main(words + ["tolerance=2e-2", "figures=false"] * words[0].startswith("problem=")) == 0
    assert pinnrun.load("one").metrics["outputs"]["cooling"] == pytest.approx(21.45, abs=0.05)
    assert json.loads(Path("best.json").read_text())["parameters"]["R"] == pytest.approx(0.15 / 30, rel=0.05)
    assert json.loads(Path("safe.json").read_text())["confirmed"]["touch"] < 45.2
    true = 2 * np.pi * 0.15 * 60 / (np.log(names["radii"] / 1e-3) + 0.15 / (30 * names["radii"]))
    assert names["cooling"] == pytest.approx(true, rel=2e-2)


def test_the_notebook_runs_and_its_heat_balances(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/rod.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=200)
    _, solved, fitted, balanced = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert " steps" in str(solved) and "step 1," not in str(solved)
    assert "Verdict: fitted" in fitted[-1].data["text/html"] and "<img" in fitted[-1].data["text/html"]
    leaves, given = map(float, re.findall(r"\d+(?= W)", balanced[0].text))
    assert leaves == pytest.approx(given, rel=0.01) and given == pytest.approx(2e4 * np.pi**0.5, rel=0.01)


def test_the_guide_to_extending_runs_from_the_users_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "\n".join(code for _, kind, code in blocks(ROOT / "docs/extending.md") if kind == "python")
    )
    lines = [code.replace("\\\n", "") for _, kind, code in blocks(ROOT / "docs/extending.md") if kind == "sh"]
    for number, line in enumerate(each for each in lines if each.startswith("pinnrun problem=")):
        assert main([*shlex.split(line)[1:], "preset=smoke", "figures=false", f"out={number}"]) == 0
    assert number == 2 and "momentum: 0.95" in Path("2/config.yaml").read_text()


def test_the_same_sampler_and_optimizer_train_from_inside_the_package(monkeypatch):
    names = {}
    for _, kind, code in blocks(ROOT / "docs/extending.md"):
        exec(code * (kind == "python"), names)
    monkeypatch.setitem(SAMPLERS, "halton", names["halton"])
    monkeypatch.setitem(OPTIMIZERS, "momentum", names["Momentum"])
    job = compose(parse_overrides(["problem=beam", "optimizer=adam", "optimizer.steps=200", "sampler.points=32"]))
    settings = job.settings
    sampler, optimizer = replace(settings.sampler, name="halton"), replace(settings.optimizer, name="momentum")
    driver = Driver(read_checked(job)[0].blind(), replace(settings, sampler=sampler, optimizer=optimizer), print)
    first = driver.losses()["total"]
    for _ in range(200):
        driver.step()
    assert driver.done
    assert driver.losses()["total"] < first / 10


def test_the_table_of_rules_has_each_rule_in_order():
    page = (ROOT / "docs/control.md").read_text(encoding="utf-8")
    rows = page.partition("| Rule |")[2].partition("\n\n")[0].splitlines()[2:]
    assert [row.split("|")[1].strip() for row in rows] == [f"`{rule.name}`" for rule in RULES]


def test_the_point_source_is_carried_by_its_fundamental_solution(tmp_path):
    result = pinnrun.run(ROOT / "examples/point_source.yaml", out=tmp_path / "run", figures=False, quiet=True)
    assert result.metrics["verdict"]["status"] == "trusted"
    assert result.metrics["outputs"]["centre"] == pytest.approx(0.01 / (2 * np.pi * 0.002) * np.log(0.4), rel=1e-3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.+)", path.read_text(encoding="utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], heading


def test_every_single_run_in_the_manual_is_valid(monkeypatch):
    monkeypatch.chdir(ROOT)
    shell = [code.replace("\\\n", " ") for page in PAGES for _, language, code in blocks(page) if language == "sh"]
    commands = [line for code in shell for line in code.splitlines()]
    runs = [shlex.split(line, comments=True)[1:] for line in commands if re.match(r"pinnrun problem=\w", line)]
    assert len(runs) > 3
    # Those of the guide to extending need its file, and are run whole.
    for words in (each for each in runs if "=mine:" not in "".join(each)):
        read_checked(compose(parse_overrides([word for word in words if not word.startswith("out=")])))
