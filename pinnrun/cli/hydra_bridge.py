"""Hydra's part: its own keys, its sweep functions, its callbacks and its launchers.

Only Hydra's keys are composed here. A problem's text never enters OmegaConf, so it can reach neither `hydra:`
nor a resolver.
"""

import contextlib
import copy
import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime, run_job, setup_globals
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from pinnrun.compose.catalogue import config_folder
from pinnrun.compose.job import Job
from pinnrun.compose.overrides import split_override
from pinnrun.errors import BadInput

Answer = TypeVar("Answer")
PLUGINS = {"joblib": "joblib", "submitit_local": "submitit", "submitit_slurm": "submitit"}
# The sweeper takes its hook as a dotted name, so the search in hand cannot be passed to it.
_PROPOSED: ContextVar[Callable[[int, Mapping[str, Any]], None]] = ContextVar("proposed")
LAUNCHER_DEFAULTS = {
    # Hydra's default is to give up at the first time limit, for programs that cannot resume.
    "submitit_slurm": ["hydra.launcher.max_num_timeout=20"],
    # A local job's clock runs while it waits for a core, so an hour is too short. This is 30 days.
    "submitit_local": ["hydra.launcher.timeout_min=43200"],
}


class Bridge:
    def __init__(self, overrides: Sequence[str]) -> None:
        version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "pinnrun")
        self._loader = ConfigLoaderImpl(create_config_search_path(f"file://{config_folder()}"))
        chosen = dict(map(split_override, overrides))
        self.launcher = chosen.get("hydra/launcher", "basic")
        if chosen.get("hydra/sweeper") == "optuna" and "optuna" not in self._loader.get_group_options("hydra/sweeper"):
            raise BadInput("hydra/sweeper=optuna needs: pip install hydra-optuna-sweeper")
        if self.launcher in PLUGINS and self.launcher not in self._loader.get_group_options("hydra/launcher"):
            raise BadInput(f"hydra/launcher={self.launcher} needs: pip install hydra-{PLUGINS[self.launcher]}-launcher")
        self._overrides = [*LAUNCHER_DEFAULTS.get(self.launcher, ()), *overrides]
        if PLUGINS.get(self.launcher) == "submitit":
            # submitit unpickles what it finds under a job's number, so each launch has a folder that nobody has filled.
            self._overrides.insert(
                0, f"hydra.launcher.submitit_folder='${{hydra.sweep.dir}}/.submitit/{uuid4().hex}/%j'"
            )
        self.config = self._compose()

    def resolve(self, pattern: str, job: Job, swept: Mapping[str, str], number: int = 0) -> str:
        """A folder's name from a pattern such as `runs/${sampler.name}-${seed}`."""
        config = self._with_job(job)
        naming = config.hydra.job.config.override_dirname
        pairs = [f"{key}{naming.kv_sep}{swept[key]}" for key in sorted(swept) if key not in naming.exclude_keys]
        with _as_bad_input(), open_dict(config):
            config.hydra.job.override_dirname = naming.item_sep.join(pairs).replace("/", "_").replace(os.sep, "_")
            config.hydra.job.num = config.hydra.job.id = number
            config.pattern = pattern
            return str(config.pattern)

    def run(self, action: Callable[[], Answer], job: Job, folder: Path) -> Answer:
        config = self._with_job(job)
        config.hydra.run.dir = _literal(folder)
        callbacks = Callbacks(config)
        callbacks.on_run_start(config=config, config_name="config")
        done = run_job(lambda _: action(), config, "hydra.run.dir", None, HydraContext(self._loader, callbacks))
        callbacks.on_run_end(config=config, config_name="config", job_return=done)
        if isinstance(done._return_value, Exception):
            raise done._return_value
        return done.return_value

    def launch(self, task: Callable[[int], None], folder: Path, jobs: Mapping[int, str]) -> None:
        """Calls `task` through the launcher with the number of each job, which maps to its folder's name."""
        config = self._compose(f"hydra.sweep.dir={_quoted(folder)}")
        callbacks = Callbacks(config)
        callbacks.on_multirun_start(config=config, config_name="config")
        context = HydraContext(self._loader, callbacks)
        launcher = Plugins.instance().instantiate_launcher(context, lambda each: task(each.job), config)
        overrides = [[f"+job={number}", f"hydra.sweep.subdir={_quoted(name)}"] for number, name in jobs.items()]
        with _no_modules_from_working_directory():
            returned = launcher.launch(overrides, initial_job_idx=0)
        for done in returned:
            if isinstance(done._return_value, Exception):
                raise done._return_value
        callbacks.on_multirun_end(config=config, config_name="config")

    def search(
        self,
        space: Mapping[str, str],
        proposed: Callable[[int, Mapping[str, Any]], None],
        task: Callable[[int], float],
        folder: Path,
        at_once: int,
    ) -> None:
        """Has the sweeper minimise `task` over `space`, which gives a sweep function for each name.

        `proposed` is called in this process with each trial's number and values, and then `task` through the launcher.
        """
        config = self._compose(
            f"hydra.sweep.dir={_quoted(folder)}",
            f"hydra.sweeper.n_jobs={at_once}",
            f"hydra.sweeper.custom_search_space={__name__}.on_proposal",
        )
        callbacks = Callbacks(config)
        with _as_bad_input():
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=HydraContext(self._loader, callbacks),
                task_function=lambda _: task(HydraConfig.get().job.num),
                config=config,
            )
        callbacks.on_multirun_start(config=config, config_name="config")
        token = _PROPOSED.set(proposed)
        try:
            with _no_modules_from_working_directory():
                sweeper.sweep([f"+{name}={values}" for name, values in space.items()])
        finally:
            _PROPOSED.reset(token)
            callbacks.on_multirun_end(config=config, config_name="config")

    def _compose(self, *more: str) -> DictConfig:
        with _as_bad_input():
            return self._loader.load_configuration("config", [*self._overrides, *more], RunMode.MULTIRUN)

    def _with_job(self, job: Job) -> DictConfig:
        parameters = job.spec.get("parameters")
        named = parameters.items() if isinstance(parameters, Mapping) else ()
        numbers = {str(name): value for name, value in named if isinstance(value, int | float)}
        config = copy.deepcopy(self.config)
        with open_dict(config):
            for key, value in {**job.config, "problem": {"name": _literal(job.name), "parameters": numbers}}.items():
                OmegaConf.update(config, key, value, merge=False)
            config.loss.weights = {}
            config.sampler.points_on = {}
        return config


def on_proposal(_config: DictConfig, trial: Any) -> None:
    _PROPOSED.get()(trial.number, {name.removeprefix("+"): value for name, value in trial.params.items()})


def swept_interval(key: str, text: str) -> tuple[float, float, bool] | None:
    """The ends of an interval(...), which are whole under int(...), and whether it has the tag log."""
    with _as_bad_input():
        sweep: Any = OverridesParser.create().parse_override(f"key={text}").value()
    tags: set[str] = getattr(sweep, "tags", set())
    is_interval = isinstance(sweep, IntervalSweep)
    if tags - ({"log"} if is_interval else set()):
        raise BadInput(f"{key}={text[:80]}: the only tag is log, on an interval, as in tag(log,interval(1e-4,1e-1)).")
    return (cast(float, sweep.start), cast(float, sweep.end), bool(tags)) if is_interval else None


def swept_values(key: str, text: str, options: Sequence[str], most: int) -> list[str]:
    """The values of one of Hydra's sweep functions, such as range(0,5) or glob(*)."""
    with _as_bad_input():
        override = OverridesParser.create().parse_override(f"key={text}")
        if isinstance(override._value, Glob):
            values = override._value.filter(list(options))
        elif override.is_discrete_sweep():
            values = list(itertools.islice(override.sweep_string_iterator(), most + 1))
        else:
            values = [] if override.is_sweep_override() else [override.get_value_element_as_str()]
    if not values:
        search = " To search an interval, add hydra/sweeper=optuna." * override.is_interval_sweep()
        raise BadInput(f"{key}={text[:80]} gives no list of values. Write them with commas, or as range(0,5).{search}")
    return values


def _literal(text: Any) -> str:
    """OmegaConf reads a backslash before `${` as an escape, so those already there are doubled."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(text))


def _quoted(text: Any) -> str:
    return QuotedString(_literal(text), Quote.single).with_quotes()


@contextlib.contextmanager
def _no_modules_from_working_directory() -> Iterator[None]:
    """Launchers start their workers with `python -m`, and the user may be standing in someone else's folder."""
    added = "PYTHONSAFEPATH" not in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if added:
            del os.environ["PYTHONSAFEPATH"]


@contextlib.contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        said = str(error) or str(error.__cause__ or error.__context__)
        raise BadInput(" ".join(said.partition("Config search path")[0].split())[:500]) from None
