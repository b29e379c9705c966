"""The tables of `compare --over` as CSV, Markdown, LaTeX and plain text."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pinnrun.atomic import updating, write_whole
from pinnrun.data.writer import write_csv
from pinnrun.results.escaping import latex_text, markdown_text, one_line
from pinnrun.results.medians import Medians, Row, Spread, is_error, setting_text

FILES = CSV, MARKDOWN, LATEX = ("medians.csv", "medians.md", "medians.tex")
NO_VALUE = "–"
MISSING = (
    "(2 of 3) says how many of the runs have that result. A failed or unfinished run has none, and an unreliable one "
    "has no estimated error, outputs or unknowns. A missing error counts as infinite in the median, which is "
    f"{NO_VALUE} if half or more are missing. Other medians, and all ranges, are of the runs that have the result."
)


def write_medians(tables: Sequence[Medians], out: Path) -> None:
    with updating(out / CSV) as scratch:
        write_csv(scratch, _csv_columns(tables))
    for name, written in ((MARKDOWN, _markdown), (LATEX, _latex)):
        write_whole(out / name, "\n".join(map(written, tables)).encode())


def median_cells(
    table: Medians, text: Callable[[str], str] = one_line, number: Callable[[str], str] = str
) -> dict[str, list[str]]:
    """The columns for reading. `text` and `number` put words and numbers into a format's own notation."""
    rows = table.rows
    words = {"run": [row.name for row in rows]} if any(row.name for row in rows) else {}
    words |= {key: [setting_text(row.settings, key) for row in rows] for key in _telling_keys(table)}
    words["runs"] = [str(len(row.records)) for row in rows]
    words["verdicts"] = [", ".join(f"{count} {name}" for name, count in row.outcomes.most_common()) for row in rows]
    columns = {text(name): list(map(text, column)) for name, column in words.items()}
    for name in rows[0].spreads:
        if not name.startswith("max_error."):
            columns[text(name)] = [_cell(name, row.spreads[name], text, number) for row in rows]
    return columns


def remarks(table: Medians) -> list[str]:
    missing = any(spread.count < spread.runs for row in table.rows for spread in row.spreads.values())
    return [f"Median and, in brackets, range over {', '.join(table.over)}.", *[MISSING] * missing, *table.notes]


def _telling_keys(table: Medians) -> list[str]:
    """An experiment's label stands for the settings that go with it."""
    rows = [row for row in table.rows if row.settings]
    names = {row.name for row in rows}
    if "" in names:
        return list(table.keys)
    return [key for key in table.keys if len({(row.name, row.settings.get(key)) for row in rows}) > len(names)]


def _cell(name: str, spread: Spread, text: Callable[[str], str], number: Callable[[str], str]) -> str:
    form = ".2e" if is_error(name) else {"seconds": ".1f", "steps": ".10g"}.get(name, ".6g")
    median, low, high = (
        text(NO_VALUE) if value is None else number(format(value, form))
        for value in (spread.median, spread.low, spread.high)
    )
    extent = f" [{low}, {high}]" if spread.count and spread.runs > 1 else ""
    return median + extent + (f" ({spread.count} of {spread.runs})" if spread.count < spread.runs else "")


def _csv_columns(tables: Sequence[Medians]) -> dict[str, list[Any]]:
    rows = [(table, row) for table in tables for row in table.rows]
    columns: dict[str, list[Any]] = {"problem": [table.problem for table, _ in rows]}
    if any(row.name for _, row in rows):
        columns["run"] = [row.name for _, row in rows]
    for key in dict.fromkeys(key for table in tables for key in table.keys):
        columns[key] = [setting_text(row.settings, key) for _, row in rows]
    columns |= {key: [_pooled_values(row, key) for _, row in rows] for key in tables[0].over}
    columns["runs"] = [len(row.records) for _, row in rows]
    for outcome in dict.fromkeys(outcome for _, row in rows for outcome in row.outcomes):
        columns[f"runs.{outcome}"] = [row.outcomes[outcome] for _, row in rows]
    for name in dict.fromkeys(name for _, row in rows for name in row.spreads):
        for ending, part in (("median", "median"), ("min", "low"), ("max", "high"), ("count", "count")):
            columns[f"{name}.{ending}"] = [getattr(row.spreads.get(name), part, None) for _, row in rows]
    return columns


def _pooled_values(row: Row, key: str) -> str:
    return "; ".join(dict.fromkeys(setting_text(record.settings, key) for record in row.records))


def _aligned(table: Medians, text: Callable[[str], str], number: Callable[[str], str]) -> list[tuple[str, ...]]:
    columns = [[name, *column] for name, column in median_cells(table, text, number).items()]
    widths = [max(map(len, column)) for column in columns]
    return [tuple(map(str.ljust, row, widths)) for row in zip(*columns, strict=True)]


def _markdown(table: Medians) -> str:
    header, *rows = _aligned(table, markdown_text, str)
    lines = [f"| {' | '.join(row)} |" for row in (header, ["-" * len(cell) for cell in header], *rows)]
    return "\n".join(
        [f"### {markdown_text(table.problem)}", "", *lines, "", markdown_text(" ".join(remarks(table))), ""]
    )


def _latex(table: Medians) -> str:
    header, *rows = (" & ".join(row) + r" \\" for row in _aligned(table, latex_text, _latex_number))
    comments = [f"% {latex_text(line)}" for line in (table.problem, *remarks(table))]
    opening = rf"\begin{{tabular}}{{{'l' * len(median_cells(table))}}}"
    return "\n".join([*comments, opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def _latex_number(number: str) -> str:
    return "$" + re.sub(r"e([-+]\d+)", lambda power: rf"{{\times}}10^{{{int(power[1])}}}", number) + "$"
