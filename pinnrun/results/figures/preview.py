"""The few panels of a run that a summary sets beside other runs', kept in a file that needs no torch to read."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pinnrun.atomic import updating
from pinnrun.results.figures.panels import Image, Panel, Series

PREVIEW = Path("figures", "preview.npz")
# The name of the figure whose panels are not of one quantity. No field can have it.
TRAINING = "[training]"
KINDS = {kind.__name__: kind for kind in (Image, Panel, Series)}

# For the name of each figure, its panels by the name of their row.
Preview = Mapping[str, Mapping[str, Panel]]


def write_preview(preview: Preview, folder: Path) -> None:
    arrays: list[Any] = []

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {"[kind]": type(value).__name__, **vars(value)}
        if np.ndim(value) == 0:
            return value.item()
        if not any(each is value for each in arrays):
            arrays.append(value)
        return {"[array]": f"arr_{[each is value for each in arrays].index(True)}"}

    panels = json.dumps(preview, default=plain).encode()
    with updating(folder / PREVIEW) as scratch:
        np.savez(scratch, *arrays, panels=np.frombuffer(panels, np.uint8))


def read_preview(folder: Path) -> Preview:
    with (folder / PREVIEW).open("rb") as file, np.load(file) as arrays:

        def restored(entry: dict[str, Any]) -> Any:
            if "[array]" in entry:
                return arrays[entry["[array]"]]
            return KINDS[entry.pop("[kind]")](**entry) if "[kind]" in entry else entry

        return json.loads(arrays["panels"].tobytes(), object_hook=restored)
