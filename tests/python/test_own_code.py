"""A network, a sampler and an optimizer from the user's own file, which only the user's own words import."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch import nn

import pinnrun
from pinnrun.architectures import PirateNet
from pinnrun.cli.main import main
from pinnrun.compose.call import compose_call
from pinnrun.representation.inputs import Inputs
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.modules import Module
from pinnrun.representation.placed import Features, PlacedNetwork
from pinnrun.representation.placed_module import PlacedModule
from pinnrun.representation.streams import Streams, single
from pinnrun.representation.weights import random_layers
from pinnrun.runner.prepare import read_checked
from pinnrun.training.gauss_newton import GaussNewton

ROD = {
    "coordinates": {"x": [0, 1]},
    "fields": ["u"],
    "equations": {"rod": "-u_xx = pi^2*sin(pi*x)"},
    "conditions": {"xmin, xmax": "u = 0"},
    "exact": {"u": "sin(pi*x)"},
}
MINE = """
import pathlib
from torch import nn
pathlib.Path("imported").touch()

def Net(inputs, outputs, width=6):
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, outputs))
"""
OWN = "problem=./rod.yaml representation=module representation.target=mine:Net optimizer.steps=3 figures=false"


def mlp(inputs, outputs, activation=nn.Tanh):
    return nn.Sequential(nn.Linear(inputs, 5), activation(), nn.Linear(5, 5), activation(), nn.Linear(5, outputs))


class Unusual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.waves, self.gain = torch.randn(inputs, 4), nn.Parameter(torch.tensor(1.0))
        self.layers = nn.Sequential(
            nn.Linear(5, 6),
            nn.LayerNorm(6),
            nn.GELU(),
            nn.Dropout(),
            nn.BatchNorm1d(6),
            nn.SiLU(inplace=True),
            nn.Linear(6, outputs),
        )

    def forward(self, points):
        ones = torch.ones(len(points), 1, dtype=points.dtype)
        return self.gain * self.layers(torch.cat([(points @ self.waves).sin(), ones], dim=1))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("mine.py").write_text(MINE)
    Path("rod.yaml").write_text(yaml.safe_dump(ROD))

    def call(line, expect=0):
        status, printed = main(line.split()), capsys.readouterr()
        assert status == expect, printed
        return printed.out + printed.err

    return call


@pytest.mark.parametrize("tangent", [False, True])
@pytest.mark.parametrize("rows", [1, 3, 6])
def test_a_module_has_the_derivatives_of_the_same_built_in_network(rows, tangent):
    problem, random = read_checked(compose_call("burgers", (), {}, {})[0])[0], np.random.default_rng(0)
    streams = Streams.covering([single((3, 0)), (((2, 1), 1.0), ((0, 2), 2.0))], 2)
    inputs, points = Inputs((0, 1), (0, 0), (1, 2), (1, 0)), random.random((6, 2))
    own = Subnetwork(0, inputs, (4, 5, 5, 2), tangent=tangent)
    layers = [torch.from_numpy(each) for _ in range(1 + tangent) for each in random_layers(own, "spread", random)]
    parts = [part for each in layers for part in (each[:, :-1], each[:, -1:])]
    parts = [*parts[:6], torch.eye(2)[[0, 0]].double(), *parts[6:], *[torch.zeros(2, 2).double()] * tangent]
    seeds, found = torch.from_numpy(random.normal(size=(2, len(streams), 6))), []
    theirs = replace(own, module=Module.of("mlp", mlp, {}, 4, 2, 0))
    for kind, subnetwork, weights in ((PlacedNetwork, own, layers), (PlacedModule, theirs, parts)):
        placed, out = (
            kind(subnetwork, streams, points, Features(problem)),
            torch.zeros(subnetwork.columns, rows).double(),
        )
        values, tape = placed.forward(weights, True)
        placed.backward(weights, tape, seeds, out, None)
        # The two keep their biases in different places.
        found.append((values, out[out.any(1)].sort(0)[0]))
    torch.testing.assert_close(*found, rtol=1e-10, atol=1e-11)


def test_any_module_is_trained_corrected_judged_and_exported(tmp_path, exported):
    result = pinnrun.run(ROD, representation=Unusual, tolerance=1e-8, out=tmp_path / "run", figures=False, quiet=True)
    assert result.metrics["verdict"]["status"] == "trusted" and result.metrics["errors"]["u"]["spread"] < 1e-8
    assert any(each.tangent and each.module for each in result.solution.approximation.model.subnetworks)
    exported(pinnrun.load(result.folder, allow=Unusual))


@pytest.mark.parametrize(
    "words",
    [
        "representation.target=piratenet optimizer=adam dtype=float32 schedule=time_march",
        "representation.target=modified_mlp optimizer=lbfgs schedule=runge_kutta schedule.stage_outputs=true",
    ],
)
def test_the_shipped_networks_need_no_permission(words, tmp_path):
    pinnrun.run(
        "convection",
        *f"representation=module representation.width=4 preset=smoke {words}".split(),
        out=tmp_path,
        figures=False,
        quiet=True,
    )
    assert np.isfinite(pinnrun.load(tmp_path)(1.0, 0.5)["u"])


def test_piratenet_starts_linear_in_its_features():
    net, points = PirateNet(2, 1, depth=6), torch.rand(5, 2)
    phases = points @ net.frequencies
    torch.testing.assert_close(net(points), net.last(torch.cat([phases.cos(), phases.sin()], dim=1)))


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (lambda i, o: mlp(i, o, nn.ReLU), "has kinks, as ReLU does, and the problem takes derivatives of order 2"),
        (lambda i, o: mlp(i, o + 1), "must take a tensor|Give .points, 1."),
        (lambda i, o: nn.Sequential(mlp(i, o), nn.Softmax(0)), "depends on the other points"),
        (lambda i, o: nn.LazyLinear(o), "has a lazy layer"),
        (lambda i, o: nn.Tanh(), "needs parameters to train"),
        (lambda i, o, width: None, "representation.width: .* has no default"),
        (lambda: None, r"is called with \(inputs, outputs\)"),
        (mlp(1, 1), "give the class"),
    ],
)
def test_a_network_that_cannot_serve_is_refused_before_it_has_a_folder(network, words, tmp_path):
    with pytest.raises(pinnrun.BadInput, match=words):
        pinnrun.run(ROD, representation=network, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"state": lambda self: {"past": [set()]}}, "has a set for its state"),
        ({"step": lambda self, system, vector: vector}, "the new weights, and then the rows"),
        ({"__init__": lambda self, settings, vector: None}, "has no stuck"),
    ],
)
def test_an_optimizer_is_held_to_the_protocol(members, words, tmp_path):
    with pytest.raises(pinnrun.BadInput, match=words):
        pinnrun.run(ROD, optimizer=type("Own", (GaussNewton,), members), out=tmp_path)


def test_a_problem_file_imports_nothing(command):
    recipe = {"representation": {"name": "module", "target": "mine:Net", "width": 3}}
    Path("rod.yaml").write_text(yaml.safe_dump(ROD | {"recipe": recipe}))
    for line in ("problem=./rod.yaml", "check ./rod.yaml", "-m problem=./rod.yaml seed=0,1"):
        assert "add representation.target=mine:Net to this command" in command(line, 2)
    assert not Path("imported").exists()
    assert "mine:Net, 12 weights" in command(
        "problem=./rod.yaml representation.target=mine:Net preset=smoke figures=false"
    )


def test_a_run_folder_imports_nothing_and_knows_its_code_again(command):
    command(f"{OWN} representation.width=4 tolerance=null out=run")
    Path("imported").unlink()
    Path("mine.py").write_text(MINE + "# An edit that changes nothing.\n")
    for line in ("export run u.csv", "resume run tolerance=0.01 out=more"):
        assert "add --allow mine:Net to this command" in command(line, 2)
    assert not Path("imported").exists() and not Path("more").exists()
    command("resume run tolerance=0.01 out=more --allow ./mine.py:Net")
    assert json.loads(Path("more/metrics.json").read_text())["errors"]["u"]["spread"] < 0.01
    Path("mine.py").write_text(MINE.replace("Tanh", "Sigmoid"))
    assert "no longer the network that this run trained" in command("export run u.csv --allow mine:Net", 2)


def test_the_jobs_of_a_sweep_get_the_code_that_its_command_names(command):
    assert "finished" in command(f"-m {OWN} out=sweep")
    assert "--allow mine:Net" in command("resume sweep tolerance=1e-5", 2)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("representation.widht=3", "has no such key. Did you mean width?"),
        ("representation.target=mine:Nett", "Did you mean Net?"),
        ("representation.target=absent:Net", "There is no file"),
        ("representation.target=Net", "Write FILE:NAME"),
        ("sampler=custom", "needs sampler.target=FILE:NAME"),
        ("sampler.beta=1", "sampler.beta: there is no such key"),
    ],
)
def test_a_slip_is_named(command, words, said):
    assert said in command(f"{OWN} {words}", 2)
