"""The CUDA path, on a pretended GPU. It shows that tensors are where they must be, and nothing about speed."""

from dataclasses import replace

import pytest
import torch
from pretend_gpu import GPU, PretendGpu
from trials import HEAT, SMALL, SPRING, Trial, prepared

from pinnrun.control.driver import Driver
from pinnrun.training.device import chosen_device

STEPS = f"{SMALL} optimizer.steps=4"
CALIBRATION = """coordinates: {t: [0, 4]}
fields: [u]
unknowns: {rate: {of: [u], guess: 1, truth: u}, start: {guess: 1, std: 2, range: [0.5, 5], truth: 2}}
equations: {decay: u_t = -rate}
conditions: {initial: u = start}
observations: {probe: {source: reference, robust: true, synthetic: {points: 40, noise: 0.01}}}
exact: {u: 2*exp(-t)}
"""


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return PretendGpu()


def on(device, problem, settings, state=None):
    return Driver(problem.blind(), replace(settings, device=device), lambda _: None, state)


def outcome(driver):
    Trial(driver.problem, driver, []).finish()
    # Rounding picks among priors of nearly equal evidence, and each gives the same answer another loss.
    losses = {} if driver.problem.observations else driver.losses()
    return driver.verdict().errors, losses, driver.solution().constants


def test_the_pretended_gpu_is_strict(gpu):
    with gpu:
        there = torch.ones(3, device="cuda")
        assert (2 * there)[1:].device == GPU
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(3)
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        assert float(there.sum()) == there.cpu().numpy().sum()
    assert gpu.waits == ["__float__", "cpu"]


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (SPRING, "tolerance=1e-7"),
        (HEAT, f"{STEPS} schedule=time_march schedule.windows=2 schedule.epsilon=1 loss.balance=ntk"),
        (HEAT, f"{STEPS} schedule=runge_kutta schedule.stages=4 schedule.stage_outputs=true optimizer=adam"),
        (HEAT, "representation.width=56 sampler.points=300 optimizer.steps=1"),
        ("beam", f"{STEPS} optimizer=lbfgs optimizer.warmup=2 sampler.redraw=0"),
        ("two_material", f"{STEPS} optimizer=adam dtype=float32 loss.balance=gradient_norm"),
        (CALIBRATION, ""),
    ],
    ids=["corrections", "windows", "stages", "sketch", "integrals", "regions", "observations"],
)
def test_a_run_gives_the_same_on_both_devices_and_its_state_moves_between_them(gpu, source, line):
    problem, settings = prepared(source, line)
    with gpu:
        first = on("cuda", problem, settings)
        first.step()
        assert first.trainer.vector.device == GPU
        state = first.state()
        found = outcome(on("cuda", problem, settings, state))
    # Each device has its own BLAS. A calibration takes several barely damped steps, which magnify their rounding.
    for ours, theirs in zip(found, outcome(on("cpu", problem, settings)), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-2 if problem.observations else 1e-4, abs=1e-10)


@pytest.mark.parametrize(
    ("source", "line"),
    [("beam", "preset=classic"), (HEAT, f"{SMALL} schedule=causal schedule.anneal=true sampler.redraw=0")],
)
def test_adam_does_not_wait_for_the_device_between_looks(gpu, source, line):
    problem, settings = prepared(source, f"{line} optimizer=adam")
    with gpu:
        driver = on("cuda", problem, settings)
        driver.step()
        gpu.waits.clear()
        for _ in range(5):
            driver.step()
    assert not gpu.waits


@pytest.mark.parametrize(
    ("line", "device"), [("", "cpu"), ("representation.width=64", "cuda"), ("sampler.points=100000", "cuda")]
)
def test_auto_takes_a_gpu_only_for_enough_work(gpu, line, device):
    problem, settings = prepared(HEAT, line)
    with gpu:
        assert chosen_device(problem, replace(settings, device="auto")) == device
