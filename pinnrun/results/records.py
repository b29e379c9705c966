"""What a run's plain files say of it. A file that is absent or cut short counts as empty."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pinnrun.atomic import newest
from pinnrun.results.folder import CONFIG, METRICS
from pinnrun.results.shapes import METRICS_SHAPE, check_shape

# These say where a run went or how it was asked for, and not what it computed.
INCIDENTAL = ("pinned", "out")
# The C parser reads a thousand configs ten times as fast, but not every build of PyYAML has it.
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True, eq=False)
class Record:
    """`settings` is the config by dotted key, with a group's option under the group's own name."""

    folder: Path
    label: str
    settings: Mapping[str, Any]
    metrics: Mapping[str, Any]
    pinned: Sequence[Any] = ()

    @property
    def status(self) -> str:
        return str(self.metrics.get("status", "not started"))

    @property
    def outcome(self) -> str:
        """The verdict of a finished run, and the status of any other."""
        return (self.status == "finished" and self.metric("verdict", "status")) or self.status

    @property
    def is_credible(self) -> bool:
        return self.status == "finished" and self.metric("verdict", "status") not in (None, "unreliable")

    def metric(self, *keys: str) -> Any:
        value: Any = self.metrics
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def section(self, *keys: str) -> Mapping[str, Any]:
        value = self.metric(*keys)
        return value if isinstance(value, Mapping) else {}


def read_record(folder: Path, label: str) -> Record:
    try:
        metrics = json.loads(newest(folder / METRICS).read_bytes(), parse_constant=lambda _: None)
        check_shape(folder / METRICS, metrics, METRICS_SHAPE, whole=False)
    except FileNotFoundError:
        metrics = {}
    except (OSError, ValueError, RecursionError):
        metrics = {"status": "unreadable"}
    try:
        config = yaml.load(newest(folder / CONFIG).read_bytes(), LOADER)
        flat = list(_flattened(config)) if isinstance(config, dict) else []
    except (OSError, yaml.YAMLError, ValueError, TypeError, RecursionError):
        flat = []
    settings = {
        key.removesuffix(".name") if key.count(".") == 1 else key: value for key, value in flat if key not in INCIDENTAL
    }
    pinned = config.get("pinned") if flat else None
    return Record(folder, label, settings, metrics, pinned if isinstance(pinned, list) else ())


def _flattened(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value, default=str) if isinstance(value, list | set) else value


def by_problem(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Different problems have few columns in common. A run with no config goes with the first problem."""
    names = [shown(record.settings.get("problem")) for record in records]
    groups: dict[str, list[Record]] = {}
    for name, record in zip(names, records, strict=True):
        groups.setdefault(name or next(filter(None, names), ""), []).append(record)
    return groups


def differing(records: Sequence[Record]) -> list[str]:
    """The keys whose values differ. Having a key that another option lacks does not count: the option says it."""
    configured = [record.settings for record in records if record.settings]
    keys = []
    for key in dict.fromkeys(key for settings in configured for key in settings):
        group = key.partition(".")[0]
        pairs = {(settings.get(group) if group != key else None, settings.get(key)) for settings in configured}
        within_option = len(pairs) > len({option for option, _ in pairs})
        given = {settings[key] for settings in configured if settings.get(key) is not None}
        if within_option or (group != "problem" and len(given) > 1):
            keys.append(key)
    return keys


def shown(value: Any) -> str:
    """A setting or a result as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.2e}" if 0 < abs(value) < 1e-2 and float(f"{value:.2g}") != value else f"{value:.6g}"
    return str(value)
