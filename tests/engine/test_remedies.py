"""Representations, scaling, weights and optimizers do what they promise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import SMALL, SPRING, prepared, started, trained

from pinnrun.errors import BadInput, Breakdown

ROD = """coordinates: {{x: [{start}, {start} + {length}]}}
fields: [T, w]
parameters: {{L: {length}, rise: {rise}, base: {base}, sag: {sag}, x0: {start}}}
equations:
  heat: {factor}*T_xx = -{factor}*rise/L^2*sin(3*(x - x0)/L)
  bend: w_xx/sag = (T - base)/rise/L^2
conditions: {{xmin: [T = base, w = 0], xmax: [T_x = 0, w = 0]}}
"""
DECADES = st.integers(-8, 8).map(lambda power: 3.0 * 10.0**power)


def rod(length=1.0, rise=1.0, sag=1.0, factor=1.0, shift=0.0):
    """The scaled solution after a few steps, and the estimate of its error."""
    text = ROD.format(start=shift * length, length=length, rise=rise, base=shift * rise, sag=sag, factor=factor)
    trial = trained(text, "representation.width=5 sampler=sobol sampler.points=40 optimizer.steps=8")
    points = (shift + np.linspace(0, 1, 9)[:, None]) * length
    heat, bend = (trial.driver.solution().evaluate(each, points) for each in trial.problem.components)
    return np.concatenate([heat / rise - shift, bend / sag]), trial.driver.verdict().errors["w"]


@pytest.fixture(scope="module")
def unit_rod():
    return rod()


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(DECADES, DECADES, DECADES, DECADES, st.sampled_from([0.0, 273.0]))
def test_a_change_of_units_changes_nothing(unit_rod, length, rise, sag, factor, shift):
    values, error = rod(length, rise, sag, factor, shift)
    np.testing.assert_allclose(values, unit_rod[0], atol=1e-6)
    assert error == pytest.approx(unit_rod[1], rel=0.05)


def test_an_enrichment_finds_the_load_wherever_it_is():
    trial = trained("beam", "problem.parameters.a=0.23 problem.parameters.P=3")
    assert trial.driver.solution().constants["alpha"] == pytest.approx(3, rel=1e-6)
    assert trial.error("V") < 1e-6


def test_a_network_for_each_region_takes_the_kink():
    assert trained("two_material", f"{SMALL} optimizer.steps=25").error("T") < 1e-4


def test_an_ansatz_holds_before_any_training():
    trial = started(SPRING + "ansatz: {u: x*sin(2) + x*(1 - x)*net}")
    ends = trial.driver.solution().evaluate(trial.problem.components[0], np.array([[0.0], [1.0]]))
    np.testing.assert_allclose(ends, [0, np.sin(2)], atol=1e-15)


def test_a_periodic_field_is_periodic_in_every_derivative():
    trial = started("convection", "representation.patches=false")
    third = trial.problem.components[0].diff(trial.problem.coordinates[0], 3)
    ends = trial.driver.latest().evaluate(third, np.array([[0, 0.05], [2 * np.pi, 0.05]]))
    assert ends[0] == pytest.approx(ends[1], abs=1e-12) and ends[0] != 0


def test_waves_in_a_source_get_fourier_features():
    assert "fourier with K=" in started("oscillation", "representation=auto").said[0]
    assert "plain" in started(SPRING).said[0]


def test_a_corner_where_conditions_disagree_is_found():
    text = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
equations: {laplace: lap(u) = 0}
conditions: {ymin: u = 0, xmin: u = 1, rest: "u = 2*atan2(y, x)/pi"}
exact: {u: "2*atan2(y, x)/pi"}
"""
    trial = trained(text, "representation.width=10")
    assert any("corner at x = 0, y = 0." in line for line in trial.said)
    assert trial.error() < 1e-3


def test_weights_multiply_their_terms():
    plain, weighted = (started(SPRING, line).driver.losses() for line in ("", "loss.weights.xmax=7"))
    assert weighted["total"] == pytest.approx(plain["total"] + 6 * plain["xmax"])


def test_gradient_norms_are_made_equal():
    trainer = started(SPRING, f"{SMALL} optimizer=adam loss.balance=gradient_norm").driver.trainer
    start = trainer.vector
    trainer.step()
    norms = []
    for line, weight in enumerate(trainer.balance):
        rows = trainer.system.plain(start) * start.new_tensor(trainer.system.lines == line)
        norms.append(weight * float(trainer.system.gradient(start, 2 * rows)[1].norm()))
    np.testing.assert_allclose(norms, norms[0])


def test_the_kernel_balance_undoes_a_factor_on_an_equation():
    weights = []
    for text in (SPRING, SPRING.replace("u_xx = -4*u", "100*u_xx = -400*u")):
        trainer = started(text, f"{SMALL} optimizer=adam loss.balance=ntk sampler=sobol").driver.trainer
        trainer.step()
        weights.append(trainer.balance[0] / trainer.balance[1])
    assert weights[0] / weights[1] == pytest.approx(1e4)


def test_lbfgs_converges_and_says_why_it_ends_in_single_precision():
    line = f"{SMALL} optimizer=lbfgs optimizer.warmup=20 optimizer.steps=20000 sampler=grid dtype=float32"
    trial = trained(SPRING, line)
    assert "line search found no lower loss in float32" in trial.driver.stop_reason
    assert trial.driver.steps > 100 and trial.error() < 1e-2


def test_lbfgs_is_no_longer_stuck_once_a_step_gains():
    trainer = started(SPRING, f"{SMALL} optimizer=lbfgs optimizer.warmup=0").driver.trainer
    trainer.optimizer.stuck = "on other points"
    trainer.step()
    assert trainer.optimizer.stuck is None


@pytest.mark.parametrize("count", [9, 33])
def test_many_holes_and_jumps_get_their_features_or_a_word(count):
    centres = [round((index + 0.5) / count, 4) for index in range(count)]
    disks = "".join(f"  h{n}: {{disk: {{center: [{x}, 0.5], radius: 0.01}}}}\n" for n, x in enumerate(centres))
    text = f"""coordinates: {{x: [0, 1], y: [0, 1]}}
fields: [u]
shapes:\n{disks}
domain: box{"".join(f" - h{n}" for n in range(count))}
equations: {{heat: lap(u) = {" + ".join(f"step(y - {y})" for y in centres)}}}
conditions: {{boundary: u = 0}}
"""
    trial = started(text, SMALL)
    inputs, said = trial.driver.trainer.model.subnetworks[0].inputs, " ".join(trial.said)
    assert (len(inputs.holes), len(inputs.kinks)) == ((9, 9) if count == 9 else (0, 0))
    assert ("33 round holes get no features" in said, "33 jumps in the equations get no" in said) == (count > 9,) * 2


def test_the_best_state_is_kept():
    trial = started(SPRING, f"{SMALL} optimizer=adam optimizer.steps=300")
    driver = trial.driver
    for _ in range(200):
        driver.step()
    kept = driver.solution().approximation.vector
    driver.trainer.vector = driver.trainer.vector + 3
    trial.finish()
    assert driver.solution().approximation.vector.equal(kept)


def test_a_loss_that_is_not_finite_names_its_term():
    text = SPRING.replace("-4*u", "log(u - 5)").partition("exact")[0]
    with pytest.raises(Breakdown, match="spring is not finite"):
        trained(text, SMALL)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("representation=enriched", "enrichment"),
        ("representation=decomposed", "regions"),
        ("representation.width=2000", "limit is 5,000,000"),
        ("sampler.points=9e6", "from 1 to 2,000,000"),
        ("sampler.points_on.xmn=5", "Did you mean xmin"),
        ("loss.weights.sprng=5", "Did you mean spring"),
        ("dtype=float32", "float64"),
    ],
)
def test_a_choice_that_cannot_apply_is_refused(line, words):
    with pytest.raises(BadInput, match=words):
        prepared(SPRING, line)


def test_a_fast_reaction_sets_the_scale_of_its_intermediate():
    text = """coordinates: {t: [0, 40]}
fields: [A, B, C]
equations:
  first: A_t = -0.04*A + 1e4*B*C
  second: B_t = 0.04*A - 1e4*B*C - 3e7*B^2
  third: C_t = 3e7*B^2
conditions: {initial: [A = 1, B = 0, C = 0]}
"""
    scales = started(text).driver.marching.scales.scales
    assert 1 / 3 < scales["B"] / np.sqrt(0.04 / 3e7) < 3
    assert 0.1 < scales["C"] < 3


def test_a_smooth_solution_keeps_its_flux_in_the_corners():
    trial = trained("two_material")
    corners = np.array([[x, y] for x in (-1.0, 0.0, 1.0) for y in (-1.0, 1.0)])
    np.testing.assert_allclose(
        trial.driver.solution().evaluate(trial.problem.outputs["flux"], corners), -0.16, atol=1e-5
    )
