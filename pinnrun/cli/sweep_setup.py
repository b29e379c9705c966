"""What a sweep and a search both settle before their first job: the values, the devices and the folder."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pinnrun.cli.line import Line
from pinnrun.compose import catalogue
from pinnrun.compose.job import Job
from pinnrun.compose.overrides import split_commas
from pinnrun.results.folder import default_folder

if TYPE_CHECKING:
    from pinnrun.cli.hydra_bridge import Bridge

MOST_JOBS = 10_000
SWEEP_FUNCTION = re.compile(r"(range|choice|glob|sort|shuffle|interval|int|float|tag)\(.*\)")


def listed_values(key: str, text: str) -> list[str]:
    if not SWEEP_FUNCTION.fullmatch(text):
        return split_commas(text) or [text]

    from pinnrun.cli.hydra_bridge import swept_values

    return swept_values(key, text, catalogue.names(key), MOST_JOBS)


def check_devices(bridge: "Bridge", jobs: Iterable[Job]) -> None:
    # A cluster's devices are not those of the machine that submits to it.
    if bridge.launcher != "submitit_slurm":
        for device in {job.config["device"] for job in jobs} - {"auto", "cpu"}:
            from pinnrun.training.device import check_present

            check_present(device)


def sweep_folder(line: Line, bridge: "Bridge", jobs: Sequence[Job]) -> Path:
    if line.pattern and line.folder:
        return Path(bridge.resolve(line.folder, jobs[0], line.texts)).absolute()
    problems = {job.name for job in jobs}
    return (line.plain_folder or default_folder(problems.pop() if len(problems) == 1 else "sweep")).absolute()
