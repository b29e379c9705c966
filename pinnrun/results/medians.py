"""Runs that differ only in some keys, such as the seed, as one row with the median and range of each result."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinnrun.errors import BadInput, suggestion
from pinnrun.results.records import Record, by_problem, differing, shown

# These say what a run writes, and do not change its answer.
RECORDING = ("figures", "animate", "tensorboard", "checkpoint_seconds")
NO_CONFIG = "(no config.yaml)"
MOST_NAMED = 5


@dataclass(frozen=True)
class Spread:
    """One result over a row. `low` and `high` are of the `count` runs that have it, among the row's `runs`."""

    median: float | None
    low: float | None
    high: float | None
    count: int
    runs: int


@dataclass(frozen=True)
class Row:
    name: str
    records: Sequence[Record]
    spreads: Mapping[str, Spread]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.records[0].settings

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(record.outcome for record in self.records)


@dataclass(frozen=True)
class Medians:
    """One problem's table. `keys` are the settings that differ between its rows."""

    problem: str
    over: Sequence[str]
    keys: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str]


def medians_over(records: Sequence[Record], over: Sequence[str], labelled: Collection[Path]) -> list[Medians]:
    """Refuses keys that would put no two runs in one row."""
    problems = by_problem(records)
    _check_keys(list(problems.values()), over)
    tables = [_table(problem, group, over, labelled) for problem, group in problems.items()]
    if not any(len(row.records) > 1 and row.settings for table in tables for row in table.rows):
        others = ", ".join(dict.fromkeys(key for table in tables for key in table.keys))
        raise BadInput(
            f"--over {','.join(over)}: no two runs differ in that alone, so there is no median to take.\n"
            f"They also differ in: {others[:300]}. Add those to --over, or leave it out."
        )
    return tables


def _check_keys(problems: Sequence[Sequence[Record]], over: Sequence[str]) -> None:
    known = {key for group in problems for record in group for key in record.settings}
    varied = dict.fromkeys(key for group in problems for key in differing(group))
    choice = f"The runs differ in: {', '.join(varied)[:300]}." if varied else "No setting differs within a problem."
    for key in over:
        if key == "problem":
            raise BadInput(f"--over problem: each problem has a table of its own, as its results are its own. {choice}")
        if key not in known:
            # The last part of a key is often given for the whole, as in --over width.
            whole = [each for each in (*varied, *sorted(known)) if each.endswith(f".{key}")]
            hint = f"Did you mean {whole[0]}?" if whole else suggestion(key, known)
            raise BadInput(f"--over {key[:80]}: the runs have no such key. {hint if '?' in hint else choice}")
        if len(problems) == sum(len(_values(group, [key])) < 2 for group in problems):
            raise BadInput(f"--over {key}: it is the same in every run of a problem. {choice}")


def _values(records: Sequence[Record], keys: Sequence[str]) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        if record.settings:
            groups.setdefault(tuple(record.settings.get(key) for key in keys), []).append(record)
    return groups


def _table(problem: str, records: Sequence[Record], over: Sequence[str], labelled: Collection[Path]) -> Medians:
    keys = [key for key in differing(records) if key not in (*over, *RECORDING) and not _follows(key, over, records)]
    groups, repeats = [], []
    for group in _values(records, keys).values():
        alike = list(_values(group, over).values())
        kept = [next((record for record in same if record.status == "finished"), same[0]) for same in alike]
        repeats += [record.folder for record in group if record not in kept]
        groups.append(kept)
    notes = []
    if repeats:
        named = ", ".join(map(str, repeats[:MOST_NAMED])) + ", ..." * (len(repeats) > MOST_NAMED)
        notes.append(f"Left out, as another run has the same settings and {', '.join(over)}: {named}.")
    if len({frozenset(_values(group, over)) for group in groups}) > 1:
        notes.append(f"The rows do not all have the same values of {', '.join(over)}.")
    if unplaced := [record for record in records if not record.settings]:
        notes.append(f"The runs of the row {NO_CONFIG} may belong to any other row, whose median lacks them.")
        groups.append(unplaced)

    results = {record: dict(_results(record)) for group in groups for record in group}
    names = sorted(dict.fromkeys(name for found in results.values() for name in found), key=_place)
    rows = [
        Row(
            ", ".join(dict.fromkeys(_row_name(record) for record in group if record.folder in labelled))
            if group[0].settings
            else NO_CONFIG,
            group,
            {name: _spread([results[record].get(name) for record in group], is_error(name)) for name in names},
        )
        for group in groups
    ]
    return Medians(problem, over, keys, rows, notes)


def _follows(key: str, over: Sequence[str], records: Sequence[Record]) -> bool:
    """Whether the key differs only because each option of a group in `over` has its own default for it."""
    group = key.partition(".")[0]
    if group not in over or any(key in record.pinned for record in records):
        return False
    return len(_values(records, [group, key])) == len(_values(records, [group]))


def _row_name(record: Record) -> str:
    """An experiment's label, without the KEY=VALUE that a sweep added to it for each swept setting."""
    label, *added = re.split(r" (?=[\w.]+=)", record.label)
    return " ".join([label, *(word for word in added if word.partition("=")[0] not in record.settings)])


def _results(record: Record) -> Iterator[tuple[str, float | None]]:
    """By the names of summary.csv. None stands for a number that cannot be set beside the other runs'."""
    if record.status != "finished":
        return
    for name, scores in record.section("errors").items():
        # An error on only the part that has an answer would flatter the run.
        whole = (scores.get("coverage") or 0) >= 1 or "coverage" not in scores
        yield f"error.{name}", scores.get("rel_l2") if whole else None
        yield f"max_error.{name}", scores.get("max") if whole else None
    for name, unknown in record.section("unknowns").items():
        yield f"unknown.{name}", unknown.get("value") if record.is_credible else None
        if "error" in unknown:
            yield f"error.{name}", unknown["error"]
    for prefix, section in (("estimated_error", ["verdict", "estimated_error"]), ("output", ["outputs"])):
        for name, value in record.section(*section).items():
            yield f"{prefix}.{name}", value if record.is_credible else None
    yield from ((key, record.metric(key)) for key in ("steps", "seconds") if key in record.metrics)


def _place(name: str) -> int:
    order = ("error", "max_error", "estimated_error", "unknown", "output", "steps", "seconds")
    return order.index(name.partition(".")[0])


def is_error(name: str) -> bool:
    return name.partition(".")[0].endswith("error")


def _spread(values: Sequence[float | None], missing_is_worst: bool) -> Spread:
    """Leaving out the runs that broke down would reward a setting for breaking down, so their error is infinite."""
    given = [value for value in values if value is not None and math.isfinite(value)]
    if not given:
        return Spread(None, None, None, 0, len(values))
    median = statistics.median([*given, *[math.inf] * (len(values) - len(given))] if missing_is_worst else given)
    return Spread(median if math.isfinite(median) else None, min(given), max(given), len(given), len(values))


def setting_text(settings: Mapping[str, Any], key: str) -> str:
    """With every digit, as two rows may differ in the last. A key that the run's option lacks is empty."""
    value = settings.get(key)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "null" if value is None and key in settings else shown(value)
