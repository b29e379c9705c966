"""The subcommands, each with the arguments that its parser gives."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pinnrun.atomic import replacing
from pinnrun.errors import BadInput
from pinnrun.shell import quoted

if TYPE_CHECKING:
    from pinnrun.api import Result


def list_command() -> None:
    from pinnrun.cli.listing import listing

    print("\n".join(listing()))


def new_command(file: Path, source: str | None) -> None:
    from pinnrun.cli.new import write_problem

    write_problem(file, source)
    shown = file if len(file.parts) > 1 else f"./{file}"
    print(f"Wrote {file}. Edit it, then:\n  pinnrun check {quoted(shown)}\n  pinnrun problem={quoted(shown)}")


def check_command(problem: str, overrides: Sequence[str], picture: Path | None) -> None:
    from pinnrun.compose.job import compose
    from pinnrun.compose.overrides import Override, parse_overrides
    from pinnrun.problem.describe import describe
    from pinnrun.reference.reference import reference_for
    from pinnrun.reference.synthetic import with_synthetic_data
    from pinnrun.results.destination import check_destination, writing
    from pinnrun.results.folder import outputs_of
    from pinnrun.runner.idle_keys import check_learning_rate
    from pinnrun.runner.prepare import read_checked, remarks

    if picture is not None and picture.suffix != ".png":
        raise BadInput(f"--picture {picture}: the picture is a PNG file, so end its name with .png.")
    job = compose([Override("problem", problem.removeprefix("problem=")), *parse_overrides(overrides)])
    check_learning_rate([job.settings])
    built, notes = read_checked(job)
    notes += remarks(job, built)
    built = with_synthetic_data(built, reference_for(built, notes.append), job.settings.seed)

    from pinnrun.loss.scales import describe_scales
    from pinnrun.results.figures.domain import draw_domain

    print("\n".join([describe(built), *notes, "", describe_scales(built.blind())]))
    if built.space.dimension or picture:
        path = picture or outputs_of(job.name) / "domain.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        if picture:
            check_destination(picture)
        with writing(path) if picture else replacing(path) as scratch:
            draw_domain(built, scratch)
        print(f"\nThe domain and its places: {path}")
    print("No mistakes found" + (", here or at the extremes of the ranges." if built.vary else "."))


def predict_command(
    run: Path,
    points: Path,
    out: Path,
    evals: Sequence[str],
    outside: str,
    errors: bool,
    case: str | None,
    at: Sequence[str],
    **code: Sequence[str],
) -> None:
    from pinnrun.api import FamilyResult
    from pinnrun.results.predict import predict

    expressions = _named(evals, "--eval", "NAME=EXPRESSION with a name of its own, such as slope=u_x")
    result, values = _opened(run, code, at, case, errors)
    if isinstance(result, FamilyResult):
        from pinnrun.results.family_predict import predict_family

        predict_family(result.answer, points, out, expressions, outside, print, errors, values)
    else:
        bars = result.errors if errors else None
        predict(result.problem, result.solution, points, out, expressions, outside, print, bars, case)


def export_command(
    run: Path, file: Path, resolution: int | None, case: str | None, at: Sequence[str], **code: Sequence[str]
) -> None:
    from pinnrun.api import FamilyResult
    from pinnrun.results.export import export

    is_model = file.suffix.lower() == ".onnx"
    if is_model and (resolution is not None or case is not None):
        raise BadInput(
            f"{file} is a function of any point, with the outputs of all cases. Leave out --resolution and --case."
        )
    result, values = _opened(run, code, at, case)
    if isinstance(result, FamilyResult) and (values or not is_model):
        print(f"The member with {result.answer.ranges.worded(result.answer.design(values, '--at'))}")
        result = result.member(**values)
    if is_model:
        model = result.to_onnx(file)
        print(
            f"Wrote {file}: from `points`, whose columns are {', '.join(model.inputs)}, to {', '.join(model.outputs)}."
        )
        return
    written = export(result.problem, result.solution, file, resolution, case)
    print(f"Wrote {written[0]}" + (f" and {len(written) - 1} more files beside it" if len(written) > 1 else ""))


def optimize_command(
    run: Path,
    maximize: str | None,
    minimize: str | None,
    limits: Sequence[str],
    at: Sequence[str],
    starts: int | None,
    out: Path | None,
    **code: Sequence[str],
) -> int:
    from pinnrun.api import FamilyResult
    from pinnrun.results.optimum import check_optimum_file, worded_optimum, write_optimum

    result, values = _opened(run, code, at, None)
    if not isinstance(result, FamilyResult):
        raise BadInput(f"{run} is one design. To optimise, solve a family: add problem.vary.NAME=[low,high].")
    if out is not None:
        check_optimum_file(out, result.problem)
    found = result.optimize(maximize=maximize, minimize=minimize, subject_to=limits, at=values, starts=starts)
    print(worded_optimum(found))
    if out is not None:
        write_optimum(out, found)
        print(f"Wrote {out}")
    return 0 if found["status"] == "confirmed" else 3


def resume_command(run: Path, overrides: Sequence[str], **code: Sequence[str]) -> int:
    from pinnrun.cli.resume import resume_any
    from pinnrun.user_code import UserCode

    return resume_any(run, overrides, UserCode.named(code["allow"], _functions(code)))


def compare_command(runs: Sequence[Path], over: Sequence[str], out: Path | None) -> None:
    from pinnrun.results.folder import CONFIG, METRICS, REPORT, SWEEP, claimed, default_folder
    from pinnrun.results.median_tables import FILES
    from pinnrun.results.summary import write_summary
    from pinnrun.runner.stored import check_unedited
    from pinnrun.runner.sweep import Sweep

    keys = list(dict.fromkeys(key.strip() for each in over for key in each.split(",")))
    if "" in keys:
        raise BadInput("--over: name a key, as in --over seed, or several with commas between them.")
    folders: list[Path] = []
    labels: dict[Path, str] = {}
    for folder in runs:
        if (folder / SWEEP).exists():
            sweep = Sweep.read(folder)
            folders += map(sweep.run_folder, sweep.members)
            labels |= sweep.labels()
        elif (folder / CONFIG).exists() or (folder / METRICS).exists():
            folders.append(folder)
        else:
            raise BadInput(f"{folder} is neither a run's folder nor a sweep's. To compare all in it: {folder / '*'}")
    for folder in folders:
        check_unedited(folder)
    out = out or default_folder("compare")
    if keys:
        # One run may have been reached by two paths, and only its sweep knows its label.
        first = {folder.resolve(): folder for folder in reversed(folders)}
        folders = [first[folder.resolve()] for folder in folders]
        labels = {first[folder.resolve()]: label for folder, label in labels.items()}
        if taken := [name for name in FILES if (out / name).exists()]:
            raise BadInput(f"{out} already has {taken[0]}, which is never overwritten. Choose another with --out DIR.")
    with claimed(out):
        table = write_summary(list(dict.fromkeys(folders)), out, labels or None, keys)
    print(f"{table}\n\nSummary: {out / REPORT}")
    if keys:
        print(f"Tables: {', '.join(str(out / name) for name in FILES)}")


def completion_command(shell: str) -> None:
    from pinnrun.cli.completion import completion_script

    print(completion_script(shell))


def _opened(
    run: Path, code: Mapping[str, Sequence[str]], at: Sequence[str], case: str | None, with_errors: bool = False
) -> "tuple[Result, dict[str, float]]":
    """The run, and the values that --at gives."""
    from pinnrun.api import FamilyResult, load
    from pinnrun.results.quantities import case_indices

    texts = _named(at, "--at", "NAME=VALUE, once for each parameter, such as k=200")
    result = load(run, functions=_functions(code), allow=code["allow"])
    _warn(result.metrics, with_errors)
    if not isinstance(result, FamilyResult):
        if texts:
            raise BadInput("--at: this run is not a family, so no parameter can be chosen. Leave it out.")
        return result, {}
    if case is not None:
        case_indices(result.problem, case, "--case")
    return result, {name: result.answer.family.number(text, f"--at {name[:40]}") for name, text in texts.items()}


def _functions(code: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return _named(code["functions"], "--function", "NAME=FILE:NAME, once for each, such as load=my_file:load")


def _named(words: Sequence[str], flag: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in words:
        name, _, text = (part.strip() for part in each.partition("="))
        if not name or not text or name in found:
            raise BadInput(f"{flag} {each[:80]}: expected {form}.")
        found[name] = text
    return found


def _warn(metrics: dict, with_errors: bool = False) -> None:
    status = metrics.get("verdict", {}).get("status") or metrics.get("status")
    if status == "fitted" and not with_errors:
        print("Note: the noise of this run's data leaves more than its tolerance. `predict --errors` says how much.")
    elif status not in ("trusted", "estimated", "fitted"):
        print(f"Note: this run is {status or 'not finished'}. See its metrics.json before you rely on these values.")
