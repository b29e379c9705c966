"""What a run shows as it goes: a bar on a terminal or in a notebook, and a few plain lines in a log."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from tqdm import tqdm

SHOWN = {"loss": "loss", "held_out": "held out", "estimated_error": "estimated error", "checked_error": "checked error"}


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: tqdm | None = None
        self._held: list[str] | None = None
        self._next_line = 0.0

    def say(self, text: str) -> None:
        if self._held is not None:
            self._held.append(text)
        elif not self._quiet:
            # A caller's stdout may have no θ or ±, which must not cost the run.
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()

    @contextlib.contextmanager
    def held_back(self, notes: Sequence[str]) -> Iterator[None]:
        """Says the notes, and all that is said meanwhile, only if no error comes: a refusal stands alone."""
        self._held = held = list(notes)
        try:
            yield
        finally:
            self._held = None
        for text in held:
            self.say(text)

    def advance(self, steps: int, planned: int | None, row: Mapping[str, float] | None, end: float) -> None:
        """`end` is that of the problem's time."""
        if self._quiet:
            return
        if self._bar is None and (kind := _kind_of_bar()) is not None:
            self._bar = kind(initial=steps, total=planned, unit=" steps", leave=False, dynamic_ncols=True)
        if self._bar is not None:
            self._bar.total = planned
            if row is not None:
                self._bar.set_postfix_str(_figures(row, end), refresh=False)
            self._bar.update(steps - self._bar.n)
        elif row is not None and row["seconds"] >= self._next_line:
            self._next_line = row["seconds"] + max(5.0, row["seconds"] / 5)
            self.say(f"step {steps}{f' of {planned}' if planned else ''}, {row['seconds']:.0f} s: {_figures(row, end)}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _kind_of_bar() -> Callable[..., tqdm] | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is None:
        return tqdm if sys.stderr.isatty() else None
    if importlib.util.find_spec("ipywidgets") is None:
        # A notebook shows what goes to stderr as a warning.
        return partial(tqdm, file=sys.stdout)
    from tqdm import notebook

    return notebook.tqdm


def _figures(row: Mapping[str, float], end: float) -> str:
    reached = [f"t = {row['time_reached']:.4g} of {end:.4g}"] if "time_reached" in row else []
    return ", ".join([*reached, *(f"{label} {row[key]:.2e}" for key, label in SHOWN.items() if key in row)])
