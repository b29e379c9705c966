"""`to_torch` and ONNX give what `predict` does, for all that a run can hold."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch

import pinnrun
from pinnrun.cli.main import main
from pinnrun.portable.module import Answer
from pinnrun.portable.rewrites import REWRITES

KEPT = Path(__file__).parent.parent / "format_1"
X, Y = np.meshgrid(np.linspace(0, 1, 5), np.linspace(0, 1, 4))
SCATTERED = np.random.default_rng(0).random((2, 40))
PLATE = {
    "coordinates": {"x": [0, 1], "y": [0, 1]},
    "fields": ["u"],
    "shapes": {
        "hole": {"disk": {"center": [0, 0], "radius": 0.3}},
        "wedge": {"polygon": {"vertices": [[1, 0.25], [1, 1], [0.25, 1]]}},
    },
    "domain": "box - hole",
    "regions": {"cap": {"where": "wedge", "parameters": {"k": 3}}, "bulk": {"parameters": {"k": 1}}},
    "equations": {"heat": "k*lap(u) = -1"},
    "conditions": {"boundary": "u = 0", "interface": ["jump(u) = 0", "jump(k*dn(u)) = 0"]},
}
TABLES = {
    "coordinates": {"x": [0, 1], "y": [0, 1]},
    "fields": ["u"],
    "tables": {
        "a(x)": {"source": {"x": [0, 0.3, 1], "a": [1, 3, 2]}},
        "b(x, y)": {"source": {"x": X, "y": Y, "b": X * Y**2}},
        "c(x, y)": {"source": {"x": SCATTERED[0], "y": SCATTERED[1], "c": SCATTERED.sum(0) ** 2}, "ends": "hold"},
    },
    "equations": {"heat": "lap(u) = -1"},
    "conditions": {"boundary": "u = 0"},
    "ansatz": {"u": "a*net + b + c + erf(x)*atan(y) + f(x)"},
}
HEAT = {
    "coordinates": {"x": [0, 1], "t": [0, 0.5]},
    "fields": {"h": {"complex": True}},
    "periodic": ["x"],
    "equations": {"heat": "h_t = (0.1 + 0.05*i)*h_xx"},
    "conditions": {"initial": "h = exp(sin(2*pi*x))"},
}
RUNS = {
    "patches in regions": (PLATE, "representation=patches", "tolerance=0.05"),
    "tables and a function in an ansatz": (TABLES, "preset=smoke"),
    "stepped": (HEAT, "schedule=stepped"),
    "windows": (HEAT, "preset=smoke", "schedule=time_march"),
    "a law": ("drag_law", "preset=smoke"),
    "an enrichment with a cut": ("crack_tip", "preset=smoke"),
    "stages as outputs": (HEAT, "preset=smoke", "schedule=runge_kutta", "schedule.stage_outputs=true"),
}


def solved(name, folder):
    functions = {"f": lambda x: x.flatten().sinh()} if RUNS[name][0] is TABLES else {}
    return pinnrun.run(*RUNS[name], functions=functions, out=folder / "run", figures=False, quiet=True)


@pytest.mark.parametrize("name", RUNS)
def test_a_new_run(name, tmp_path, exported):
    assert exported(solved(name, tmp_path)).outputs


@pytest.mark.parametrize("name", sorted(path.name for path in KEPT.iterdir()))
def test_a_run_of_format_1(name, exported):
    assert exported(pinnrun.load(KEPT / name / "run")).outputs


def test_autograd_gives_the_derivatives_up_to_the_edges_and_outside_is_nan(tmp_path):
    result = solved("patches in regions", tmp_path)
    points = torch.tensor([[0.5, 0.2], [1, 0.9], [0.6, 0], [0.1, 0.1], [0.5, 1.01]], dtype=torch.float64)
    u = result.to_torch()(points.requires_grad_())["u"]
    (slopes,) = torch.autograd.grad(u[:3].sum(), points, create_graph=True)
    (bends,) = torch.autograd.grad(slopes[:, 0].sum(), points)
    for found, expression in ((slopes[:3, 1], "u_y"), (bends[:3, 0], "u_xx")):
        assert found.detach().numpy() == pytest.approx(result.evaluate(expression, points[:3].detach().numpy()), 1e-8)
    assert u[3:].isnan().all() and result.to_torch()(points.float())["u"].dtype == torch.float32
    with pytest.raises(pinnrun.BadInput, match=r"\[count, 2\] of x, y"):
        result.to_torch()(points[:, :1])


@pytest.mark.parametrize("name", ["atan", "erf", "erfc", "asin", "acos", "tan", "sinh", "cosh", "expm1", "log1p"])
def test_a_rewritten_function_has_every_digit(name):
    sizes = torch.logspace(-12, 0 if name in ("asin", "acos", "log1p") else 2, 2000, dtype=torch.float64)
    x = torch.cat([-sizes[:-1], torch.zeros(1), sizes])
    torch.testing.assert_close(REWRITES[name](x), getattr(torch, name)(x), rtol=1e-13, atol=1e-15 * ("erf" in name))


def test_the_rewritten_angle_has_the_same_cut():
    y, x = torch.cartesian_prod(*[torch.tensor([-2.0, -0.0, 0.0, 1e-300, 3.0], dtype=torch.float64)] * 2).T
    torch.testing.assert_close(REWRITES["atan2"](y, x), torch.atan2(y, x), rtol=0, atol=4 * math.ulp(math.pi))


def test_what_onnx_cannot_hold_is_refused_by_name():
    pytest.importorskip("onnx")
    from pinnrun.portable.tracing import traced

    def gamma(points):
        return torch.lgamma(points)

    gamma.inputs, gamma.outputs = ["x"], ["u"]
    with pytest.raises(pinnrun.BadInput, match="torch's `lgamma`"):
        traced(Answer(gamma, None), torch.ones(1, dtype=torch.float64))


def test_the_command_writes_a_model_and_replaces_nothing_else(tmp_path, capsys):
    onnx = pytest.importorskip("onnx")
    words = ["export", str(KEPT / "regions/run"), str(tmp_path / "model.onnx")]
    assert main(words) == 0 and "from `points`, whose columns are x" in capsys.readouterr().out
    onnx.checker.check_model(words[-1], full_check=True)
    assert main([*words, "--resolution", "5"]) == 2
    Path(words[-1]).write_text("mine")
    assert main(words) == 2 and Path(words[-1]).read_text() == "mine"
