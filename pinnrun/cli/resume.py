"""`pinnrun resume`, for a run or a sweep."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pinnrun.cli.line import Line, read_line
from pinnrun.cli.stored_launcher import merged, withheld
from pinnrun.compose.overrides import Override, parse_overrides
from pinnrun.errors import BadInput
from pinnrun.results.folder import SWEEP, claimed, default_folder, locked
from pinnrun.runner.closing import closing_summary, exit_status
from pinnrun.runner.progress import Progress
from pinnrun.runner.single import branch, is_finished, resume, tightened
from pinnrun.runner.stored import check_code, targets_in
from pinnrun.runner.sweep import Sweep, change_unfinished, check_contained, check_labels
from pinnrun.user_code import UserCode


def resume_any(folder: Path, words: Sequence[str], code: UserCode) -> int:
    line = read_line(words)
    overrides = parse_overrides(f"{key}={text}" for key, text in line.texts.items())
    if line.pattern:
        raise BadInput("resume takes a plain folder, as in out=results/tighter.")
    if line.sweeper:
        raise BadInput(
            f"{line.sweeper[0][:80]}: resume finishes the trials that a search began, and proposes no new ones.\n"
            "For more, start another search with another hydra.sweeper.sampler.seed."
        )
    if (folder / SWEEP).exists():
        return _resume_sweep(Sweep.read(folder.absolute()).allowing(code.targets), line, overrides, code)
    if line.hydra:
        raise BadInput(f"{line.hydra[0][:80]} applies only to a sweep, and {folder} is not one.")
    if is_finished(folder) and (overrides or line.folder):
        check_code(folder, code)
        source, folder = folder, line.plain_folder or default_folder(tightened(folder, overrides).name)
        branch(source, overrides, folder)
        overrides = []
    elif line.folder:
        raise BadInput(f"out: {folder} is not finished, so it carries on in its own folder. Move it first if need be.")
    return resume_run(folder, overrides, code)


def resume_run(folder: Path, overrides: Sequence[Override], code: UserCode) -> int:
    was_finished = is_finished(folder)
    metrics = resume(folder, overrides, Progress(), code)
    if was_finished and metrics["verdict"]["status"] == "fitted":
        print("This run is finished. Only more or better data would make it more accurate.")
    elif was_finished:
        print("This run is finished. To go on in a new folder, add a tighter tolerance=VALUE.")
    print(closing_summary(folder, metrics))
    return exit_status(metrics)


def _resume_sweep(sweep: Sweep, line: Line, overrides: Sequence[Override], code: UserCode) -> int:
    from pinnrun.cli.hydra_bridge import Bridge
    from pinnrun.cli.launch import launch

    if any(word.lstrip("+").startswith("hydra.sweep.") for word in line.hydra):
        raise BadInput("hydra.sweep: the jobs of a sweep keep their folders when it is resumed. Leave that key out.")
    check_labels(sweep)
    for member in sweep.members:
        if overrides or sweep.status(member) != "finished":
            code.check_allowed(targets_in(sweep.run_folder(member)))
    # hydra.sweep.subdir has done its work, in the names of the jobs' folders.
    words = merged([word for word in sweep.hydra if "hydra.sweep.subdir=" not in word], line.hydra)
    sweep, unused = replace(sweep, hydra=tuple(words)), withheld(words, line.hydra)
    if unused:
        print(
            f"Not taken from {SWEEP}, as such keys can run code or write elsewhere: {ascii(unused)[1:-1][:600]}.\n"
            "If they are yours, give them again on this command line."
        )
    bridge = Bridge([word for word in words if word not in unused])
    finished = tuple(member for member in sweep.members if sweep.status(member) == "finished")
    over = all(sweep.status(member) in ("finished", "failed") for member in sweep.members)

    if finished and ("tolerance" in line.texts or (overrides and not sweep.unfinished())):
        if not over:
            raise BadInput(f"tolerance: only some jobs of {sweep.folder} are finished. Resume it as it is first.")
        names = {tightened(sweep.run_folder(member), overrides).name for member in finished}
        folder = line.plain_folder or default_folder(names.pop() if len(names) == 1 else "sweep")
        tighter = Sweep(folder.absolute(), finished, sweep.hydra, allowed=sweep.allowed)
        with claimed(tighter.folder):
            check_contained(tighter)
            for member in finished:
                branch(sweep.run_folder(member), overrides, tighter.run_folder(member))
            tighter.write()
            return launch(tighter, bridge)
    if line.folder:
        raise BadInput("out: a sweep carries on in its own folder, unless it is finished and is given a tolerance.")
    check_contained(sweep)
    with locked(sweep.folder):
        if overrides:
            change_unfinished(sweep, overrides)
        sweep.write()
        return launch(sweep, bridge)
