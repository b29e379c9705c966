"""A training command's words, sorted into pinnrun's overrides, Hydra's, and where the results go."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pinnrun.compose.overrides import split_override, unquoted
from pinnrun.errors import BadInput

MULTIRUN = ("-m", "--multirun")
FOLDER_KEYS = ("out", "hydra.run.dir", "hydra.sweep.dir")
NOT_USED = {
    "hydra.sweeper.params": "Give the values of a sweep on the command line, as in -m seed=0,1,2.",
    "hydra.sweeper.search_space": "Give the values to search on the command line, as in 'seed=range(0,9)'.",
    "hydra.sweeper.custom_search_space": "Give the values to search on the command line, as in 'seed=range(0,9)'.",
    "hydra.sweeper.direction": "A search always minimises the estimated error.",
    "hydra.sweeper.max_failure_rate": "A trial that fails counts as the worst, and never ends a search.",
    "hydra.sweeper.storage": "The sweep's folder is the record of a search.",
    "hydra.sweeper.study_name": "The sweep's folder is the record of a search. Name it with out=DIR.",
    "hydra.searchpath": "Give your own problem by its path, as in problem=./mine.yaml.",
    "hydra.output_subdir": "The resolved config is the run folder's config.yaml.",
}


@dataclass(frozen=True)
class Line:
    """`texts` has each of pinnrun's keys with its value as typed. `folder` is as typed too, and may be a pattern."""

    texts: dict[str, str]
    hydra: tuple[str, ...]
    multirun: bool
    folder: str | None
    pattern: bool

    @property
    def plain_folder(self) -> Path | None:
        return None if self.folder is None or self.pattern else Path(self.folder).expanduser()

    @property
    def sweeper(self) -> list[str]:
        """Those of Hydra's words that are about a search."""
        return [word for word in self.hydra if re.match(r"[+~]*hydra[./]sweeper", word)]


def read_line(words: Sequence[str]) -> Line:
    texts: dict[str, str] = {}
    hydra, folders, multirun = [], {}, False
    for word in words:
        if word in MULTIRUN:
            multirun = True
            continue
        if word.startswith("-"):
            raise BadInput(f"{word[:80]}: there is no such flag. Keys are written KEY=VALUE; see pinnrun --help.")
        key, text = split_override(word)
        if key in FOLDER_KEYS:
            folders[key] = unquoted(text)
        elif key == "hydra.mode" and text.upper() in ("RUN", "MULTIRUN"):
            multirun = multirun or text.upper() == "MULTIRUN"
        elif key.startswith(("hydra.", "hydra/")):
            for prefix, mend in NOT_USED.items():
                if key.replace("/", ".").startswith(prefix) and text != "null":
                    raise BadInput(f"{key[:80]} has no effect in pinnrun. {mend}")
            hydra.append(word)
        else:
            texts.pop(key, None)
            texts[key] = text
    if len(set(folders.values())) > 1:
        raise BadInput(f"{' and '.join(folders)} each name the folder for the results. Give only one of them.")
    folder = next(iter(folders.values()), None)
    if folder == "":
        raise BadInput(f"{next(iter(folders))}: name a folder, as in out=results/first.")
    return Line(texts, tuple(hydra), multirun, folder, pattern="out" not in folders and "${" in (folder or ""))
