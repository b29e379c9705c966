"""`pinnrun KEY=VALUE ...`: one run, a sweep or an experiment."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pinnrun.cli.line import Line, read_line
from pinnrun.cli.sweep_setup import MOST_JOBS, check_devices, listed_values, sweep_folder
from pinnrun.compose.experiments import compose_experiment
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import parse_overrides, unquoted
from pinnrun.errors import BadInput
from pinnrun.results.folder import claimed, default_folder
from pinnrun.runner.closing import closing_summary, exit_status


def train(words: Sequence[str]) -> int:
    line = read_line(words)
    if line.sweeper:
        from pinnrun.cli.search import search

        return search(line)
    return _sweep(line) if line.multirun or "experiment" in line.texts else _single(line)


def _single(line: Line) -> int:
    for word in line.hydra:
        if re.match(r"\+*hydra[./](launcher|sweep)", word):
            raise BadInput(f"{word[:80]} applies only to a sweep. Add -m, or leave it out.")
    job = compose(parse_overrides(f"{key}={text}" for key, text in line.texts.items()))

    from pinnrun.runner.progress import Progress
    from pinnrun.runner.single import start

    metrics: dict[str, Any]
    # Starting Hydra takes about half a second, which a run that sets none of its keys need not pay.
    if line.hydra or line.pattern:
        from pinnrun.cli.hydra_bridge import Bridge

        bridge = Bridge(line.hydra)
        folder = line.plain_folder or Path(bridge.resolve(line.folder or "${hydra.run.dir}", job, line.texts))
        folder = folder.absolute()
        metrics = start(job, folder, Progress(), lambda action: bridge.run(action, job, folder))
    else:
        folder = line.plain_folder or default_folder(job.name)
        metrics = start(job, folder, Progress())
    print(closing_summary(folder, metrics))
    return exit_status(metrics)


def _sweep(line: Line) -> int:
    from pinnrun.cli.hydra_bridge import Bridge
    from pinnrun.cli.launch import launch
    from pinnrun.runner.prepare import remarks
    from pinnrun.runner.sweep import Member, Sweep, check_jobs, have_own_folders, lay_out

    bridge = Bridge(line.hydra)
    own_names = any(word.lstrip("+").startswith("hydra.sweep.subdir=") for word in line.hydra)
    jobs: dict[Member, Job] = {}
    planned = _expand(line)
    for number, (label, swept, job) in enumerate(planned):
        name = re.sub(r"[^\w.=+-]+", "_", label) if label else str(number)
        if own_names:
            name = bridge.resolve("${hydra.sweep.subdir}", job, swept, number)
        jobs[Member(name, " ".join(f"{key}={text}" for key, text in swept.items()) or job.name, label)] = job
    if len(jobs) < len(planned) or not have_own_folders(jobs):
        raise BadInput(
            "Each job needs a folder of its own inside the sweep's. Try hydra.sweep.subdir='${hydra.job.num}'."
        )
    read = check_jobs(jobs)
    check_devices(bridge, jobs.values())
    sweep = Sweep(sweep_folder(line, bridge, list(jobs.values())), tuple(jobs), line.hydra)
    sweep = sweep.allowing(target for job in jobs.values() for target in job.targets.values())
    with claimed(sweep.folder):
        lay_out(sweep, jobs, read)
        said = Counter(remark for member, job in jobs.items() for remark in remarks(job, read[member][0]))
        for remark, count in said.items():
            print(f"In {count} of {len(jobs)} jobs: {remark}")
        return launch(sweep, bridge)


def _expand(line: Line) -> list[tuple[str | None, dict[str, str], Job]]:
    """Each job, with its label in an experiment and the values that were swept for it."""
    axes = {key: listed_values(key, text) if line.multirun else [text] for key, text in line.texts.items()}
    if math.prod(map(len, axes.values())) > MOST_JOBS:
        raise BadInput(f"That sweep has too many jobs: at most {MOST_JOBS:,} are taken. Split it.")
    jobs: list[tuple[str | None, dict[str, str], Job]] = []
    for values in itertools.product(*axes.values()):
        texts = dict(zip(axes, values, strict=True))
        swept = {key: text for key, text in texts.items() if len(axes[key]) > 1}
        overrides = parse_overrides(f"{key}={text}" for key, text in texts.items() if key != "experiment")
        if "experiment" not in texts:
            jobs.append((None, swept, compose(overrides)))
            continue
        suffix = "".join(f" {key}={text}" for key, text in swept.items())
        for label, job in compose_experiment(unquoted(texts["experiment"]), overrides).items():
            jobs.append((label + suffix, {"run": label, **swept}, job))
    return jobs
