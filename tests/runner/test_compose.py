import pytest

from pinnrun.compose import catalogue
from pinnrun.compose.experiments import compose_experiment
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import parse_overrides, parse_value
from pinnrun.errors import BadInput
from pinnrun.runner.sweep import Member, check_jobs

FILE = """\
coordinates: {x: [0, 1]}
fields: [u]
parameters: {a: 1}
equations: {main: u_xx = a}
conditions:
  xmin, xmax: u = 0
reference: solver
recipe:
  seed: 5
  representation: {width: 11, fourier: {width: 12, K: 3, sampler: {points: 77}}}
  sampler: {name: grid, cells: [9]}
  optimizer: {total_steps: 40, adam: {lr: 0.5}}
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "mine.yaml").write_text(FILE)
    return lambda *words: compose(parse_overrides([f"problem={tmp_path / 'mine.yaml'}", *words]))


def test_a_recipe_replaces_the_defaults_and_the_command_line_replaces_the_recipe(job):
    assert (job().settings.seed, job("seed=6").settings.seed) == (5, 6)
    assert job("representation=fourier").settings.representation.width == 12
    assert job("representation=fourier", "representation.width=13").settings.representation.width == 13


def test_a_section_that_the_file_lacks_may_be_removed_but_not_an_entry_that_it_lacks(job):
    assert job("problem.inputs=null").spec == job().spec
    with pytest.raises(BadInput, match="nothing to remove"):
        job("problem.parameters.b=null")


def test_an_options_values_reach_no_other_option(job):
    plain, fourier = job("representation=plain").settings, job("representation=fourier").settings
    assert (plain.representation.width, plain.representation.K, plain.sampler.points) == (11, None, None)
    assert (fourier.representation.K, fourier.sampler.points) == (3, 77)
    assert job("optimizer=adam").settings.optimizer.lr == 0.5 != job("optimizer=lbfgs").settings.optimizer.lr


def test_one_way_to_give_a_size_puts_the_other_aside(job):
    assert job("sampler.points=30").settings.sampler.cells is None
    assert job("optimizer.steps=3").settings.optimizer.total_steps is None
    with pytest.raises(BadInput, match="two ways"):
        job("optimizer.steps=3", "optimizer.total_steps=4")


def test_only_what_the_user_set_is_pinned(job):
    assert job("sampler=sobol", "optimizer.steps=1e2").pinned == {"sampler", "optimizer.steps"}


def test_spellings_and_the_lbfgs_shorthand(job):
    assert job("schedule=time-march").settings.schedule.name == "time_march"
    settings = job("schedule=L-BFGS").settings
    assert (settings.schedule.name, settings.optimizer.name) == ("naive", "lbfgs")


@pytest.mark.parametrize(
    ("line", "keeps"),
    [
        ("", True),
        ("representation.patches=false", False),
        ("problem.recipe.representation.patches=false", False),
        ("preset=smoke", False),
        ("preset=classic problem.classic.seed=1", False),
        ("preset=smoke representation.patches=true", True),
        ("representation=plain", False),
        ("representation=fourier representation.patches=false", False),
        ("problem.recipe.representation.name=plain representation.patches=false", False),
        ("representation=patches", True),
        ("representation=patches representation.patches=true preset=smoke", True),
    ],
)
def test_which_runs_may_keep_patches(job, line, keeps):
    assert job(*line.split()).settings.keeps_patches == keeps


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("representation=plain representation.patches=true", "a network alone"),
        ("representation=plain representation.patches=0", "true or false"),
        ("representation=patches representation.patches=false", "cannot go with representation=patches"),
        ("representation=patches representation.width=8", "has no such key"),
        ("representation=patches optimizer=adam", "optimizer=adam does nothing"),
        ("representation=patches sampler.points=64", "sampler.points does nothing"),
        ("representation=patches schedule=naive", "schedule=naive does nothing"),
        ("representation=patches loss.weights.main=2", "loss.weights.main does nothing"),
        ("representation=patches dtype=float32", "dtype does nothing"),
    ],
)
def test_keys_that_are_at_odds_with_the_choice_of_patches(job, line, said):
    with pytest.raises(BadInput, match=said):
        job(*line.split())


def test_patches_alone_take_from_a_recipe_only_what_they_can_use(job):
    settings = job("representation=patches", "problem.recipe.representation.patches.tolerance=1e-7").settings
    assert (settings.seed, settings.tolerance) == (5, 1e-7)
    assert (settings.sampler.name, settings.optimizer.total_steps) == ("adaptive", None)


def test_a_stored_run_without_the_key_stays_a_network_alone(job):
    plain = job().to_plain()
    del plain["representation"]["patches"]
    assert not Job.from_plain(plain).settings.keeps_patches


def test_an_override_may_reach_into_short_forms(job):
    assert job("problem.conditions.xmax=u = 2^a").spec["conditions"] == {"xmin": "u = 0", "xmax": "u = 2^a"}
    assert job("problem.reference.solver.conditions.xmin=u = 1").spec["reference"] == {
        "solver": {"conditions": {"xmin": "u = 1"}}
    }


def test_a_file_in_place_of_the_data_drops_the_built_in_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = compose(parse_overrides(["problem=cylinder_wake", "problem.observations.measurements.source=my.csv"])).spec
    assert spec["observations"]["measurements"]["source"] == str(tmp_path / "my.csv")
    assert "reference" not in spec and "truth" not in spec["unknowns"]["lambda1"]


def test_a_job_survives_its_plain_form(job):
    made = job("sampler.points_on.xmin=3", "schedule=time_march", "schedule.windows=[0,0.5,1]")
    assert Job.from_plain(made.to_plain()) == made


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e4", 10000.0),
        ("010", 10),
        ("null", None),
        ("NO", "NO"),
        ("x^2 = max(a, b)", "x^2 = max(a, b)"),
        ("[max(a, b), 2]", ["max(a, b)", 2]),
        ("{y: 0, z: [1,2]}", {"y": 0, "z": [1, 2]}),
        ("'1,2'", "1,2"),
    ],
)
def test_values_are_read_as_typed(text, value):
    assert parse_value(text) == value


def test_the_catalogue_has_fourteen_experiments():
    assert len(catalogue.names("experiment")) == 14


@pytest.mark.parametrize("name", catalogue.names("experiment"))
def test_an_experiment_is_fair_and_its_jobs_apply(name):
    jobs = compose_experiment(name, [])
    check_jobs({Member(label, label): job for label, job in jobs.items()})
    fair = {
        (
            s.seed,
            s.tolerance,
            *map(job.config["representation"].get, ("width", "depth")),
            s.representation.activation,
            repr(s.optimizer),
        )
        for job in jobs.values()
        for s in [job.settings]
    }
    ((_, tolerance, width, *_),), optimizer = fair, next(iter(jobs.values())).settings.optimizer
    assert not any(job.settings.keeps_patches for job in jobs.values())
    assert tolerance is None and width is not None and optimizer.total_steps is not None
    assert len({repr(job.to_plain()) for job in jobs.values()}) == len(jobs) > 1


@pytest.mark.parametrize("name", ["sampling", "spectral_bias", "enrichment", "interface", "causality", "time_marching"])
def test_an_experiment_takes_the_classic_preset(name):
    for job in compose_experiment(name, parse_overrides(["preset=classic"])).values():
        assert (job.settings.dtype, job.settings.optimizer.name) == ("float32", "adam")


def test_a_remedys_key_reaches_only_the_runs_with_that_remedy():
    for name, reached in (("causality", "causal"), ("time_marching", "both")):
        jobs = compose_experiment(name, parse_overrides(["schedule.epsilon=7"]))
        assert [label for label, job in jobs.items() if job.settings.schedule.epsilon == 7] == [reached]
    widened = compose_experiment("architectures", parse_overrides(["representation.width=8"])).values()
    assert [job.config["representation"]["width"] for job in widened] == [8] * 3
    with pytest.raises(BadInput, match="compares values"):
        compose_experiment("sweep_K", parse_overrides(["representation.K=3"]))
