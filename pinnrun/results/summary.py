"""Many runs on one page, made from their plain files alone: a sweep, an experiment or a comparison."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pinnrun.atomic import updating
from pinnrun.data.writer import write_csv
from pinnrun.results.figures.render import save
from pinnrun.results.figures.side_by_side import choose, side_by_side
from pinnrun.results.figures.trends import trends
from pinnrun.results.median_tables import CSV, median_cells, remarks, write_medians
from pinnrun.results.medians import Medians, medians_over
from pinnrun.results.page import Markup, joined, picture, table, tag, write_page
from pinnrun.results.records import Record, by_problem, differing, read_record, shown

MOST_PRINTED = 40
WIDEST_CELL = 40
# Left to summary.csv, so that the page's table fits a screen.
DETAIL = ("max_error.", "network_error.", "noise_error.", "output_error.", "loss", "stop_reason", "folder")
LEGEND = (
    "error is the relative L2 error against the reference. estimated_error is in the measure of tolerance, and means "
    "nothing where the verdict is unreliable. summary.csv has more columns, at full precision."
)


def write_summary(
    runs: Sequence[Path], out: Path, labels: Mapping[Path, str] | None = None, over: Sequence[str] = ()
) -> str:
    """Writes summary.csv, report.html and figures/ under `out`, and returns the table as plain text.

    With `over`, the medians over those keys are written too, and are the table that is returned.
    """
    names = {**_names(runs), **(labels or {})}
    records = [read_record(run, names[run]) for run in runs]
    keys = differing(records)
    medians = medians_over(records, over, labels or ()) if over else []
    (out / "figures").mkdir(parents=True, exist_ok=True)
    with updating(out / "summary.csv") as scratch:
        write_csv(scratch, _columns(records, keys, out))

    problems = by_problem(records)
    counts = Counter(record.metric("verdict", "status") or record.status for record in records)
    tally = f"Runs: {len(records)}" + "".join(f"; {status}: {count}" for status, count in counts.items()) + "."
    title = f"Runs of {', '.join(problems)}" if any(problems) else "Runs"
    body: list[str] = [tag("h1", title), tag("p", tally, class_="note")]
    if medians:
        write_medians(medians, out)
        body += [*(part for each in medians for part in _medians(each, len(medians) > 1)), tag("h2", "Each run")]
    printed = []
    for problem, group in problems.items():
        own_keys = differing(group)
        columns = _columns(group, own_keys, out)
        brief = _brief(columns, own_keys)
        body += [tag("h2", problem) if len(problems) > 1 else "", _table(group, brief, columns["folder"])]
        printed.append((f"{problem}:\n" if len(problems) > 1 else "") + _printed(brief))
    body += [tag("p", LEGEND, class_="note"), *_failures(records)]
    try:
        named = bool(labels)
        specs = trends(records, keys, named) | side_by_side(choose(records, keys), keys, named, of=len(records))
        for name, (heading, caption, spec) in specs.items():
            body.append(picture(save(spec, out / "figures" / f"{name}.png"), heading, caption))
    finally:
        write_page(out / "report.html", title, body)
    return "\n\n".join([_printed_medians(each, len(medians) > 1) for each in medians] or printed)


def _medians(medians: Medians, named: bool) -> list[str]:
    columns = median_cells(medians)
    return [
        tag("h2", f"Medians of {medians.problem}" if named else "Medians"),
        table(list(columns), list(zip(*columns.values(), strict=True))),
        tag("p", " ".join(remarks(medians)), class_="note"),
    ]


def _printed_medians(medians: Medians, named: bool) -> str:
    return "\n".join([*[f"{medians.problem}:"] * named, _printed(median_cells(medians), CSV), *remarks(medians)])


def _names(runs: Sequence[Path]) -> dict[Path, str]:
    """Each folder's name, with as many of its parents as tell the runs apart."""
    parts = {run: run.resolve().parts for run in runs}
    depth = 1
    while len({each[-depth:] for each in parts.values()}) < len(set(parts.values())):
        depth += 1
    return {run: "/".join(each[-depth:]) for run, each in parts.items()}


def _columns(records: Sequence[Record], keys: Sequence[str], out: Path) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"run": [record.label for record in records]}
    columns |= {key: [record.settings.get(key) for record in records] for key in keys}
    columns["status"] = [record.status for record in records]
    columns["verdict"] = [record.metric("verdict", "status") for record in records]
    for prefix, section, entry in (
        ("error", ["errors"], ["rel_l2"]),
        ("max_error", ["errors"], ["max"]),
        ("coverage", ["errors"], ["coverage"]),
        ("estimated_error", ["verdict", "estimated_error"], []),
        ("noise_error", ["verdict", "noise_error"], []),
        ("network_error", ["network_error"], []),
        ("unknown", ["unknowns"], ["value"]),
        ("std", ["unknowns"], ["std"]),
        ("error", ["unknowns"], ["error"]),
        ("output", ["outputs"], []),
        ("output_error", ["verdict", "absolute_output_error"], []),
    ):
        for name in dict.fromkeys(name for record in records for name in record.section(*section)):
            values = [record.metric(*section, name, *entry) for record in records]
            if any(value is not None for value in values):
                columns[f"{prefix}.{name}"] = values
    columns["loss"] = [record.metric("loss", "total") for record in records]
    columns |= {key: [record.metric(key) for record in records] for key in ("steps", "seconds", "stop_reason")}
    columns["folder"] = [_way_to(record.folder, out) for record in records]
    return columns


def _way_to(folder: Path, start: Path) -> str:
    """No relative path leads from one Windows drive to another."""
    return (
        os.path.relpath(folder, start) if folder.absolute().drive == start.absolute().drive else str(folder.absolute())
    )


def _brief(columns: Mapping[str, Sequence[Any]], keys: Sequence[str]) -> dict[str, list[str]]:
    """The columns for reading, as text."""

    def cell(name: str, value: Any) -> str:
        if isinstance(value, float) and name not in keys:
            return format(value, ".1f" if name == "seconds" else ".2e" if "error." in name or "std." in name else ".6g")
        text = " ".join(shown(value).split())
        return text if len(text) <= WIDEST_CELL else "…" + text[1 - WIDEST_CELL :]

    return {
        name: [cell(name, value) for value in values]
        for name, values in columns.items()
        if name in keys or not name.startswith(DETAIL)
    }


def _table(records: Sequence[Record], brief: Mapping[str, Sequence[str]], folders: Sequence[str]) -> str:
    cells = {name: list(column) for name, column in brief.items()}
    for row, (record, folder) in enumerate(zip(records, folders, strict=True)):
        if (record.folder / "report.html").exists():
            page = Path(folder, "report.html")
            link = page.as_uri() if page.is_absolute() else quote(os.fsencode(page.as_posix()))
            cells["run"][row] = tag("a", cells["run"][row], href=link)
        for name in ("status", "verdict"):
            cells[name][row] = cells[name][row] and tag("span", cells[name][row], class_=cells[name][row])
    headers = [Markup(joined([name]).replace(".", ".<wbr>")) for name in cells]
    return table(headers, list(zip(*cells.values(), strict=True)))


def _failures(records: Sequence[Record]) -> list[str]:
    failed = [record for record in records if record.status == "failed"]
    reasons = [tag("li", tag("b", each.label), f": {shown(each.metric('stop_reason'))}") for each in failed]
    return [tag("h2", "Failed runs"), tag("ul", *reasons)] if failed else []


def _printed(brief: Mapping[str, Sequence[str]], file: str = "summary.csv") -> str:
    columns = [[name, *values[:MOST_PRINTED]] for name, values in brief.items() if any(values)]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
    if (rows := max(map(len, brief.values()))) > MOST_PRINTED:
        lines.append(f"... and {rows - MOST_PRINTED} more in {file}")
    return "\n".join(lines)
