"""The two ways in which a run fails, each with its own exit status."""

import difflib
from collections.abc import Iterable


class BadInput(ValueError):
    """The user's file or command cannot be used. The message names the key, what is wrong and the mend."""


class Breakdown(RuntimeError):
    """Training cannot go on, as when a loss term is no longer finite. The last good state is kept."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name or, failing that, lists them."""
    names = sorted(valid)
    by_lower = {name.lower(): name for name in names}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1)
    if near:
        return f"Did you mean {by_lower[near[0]]}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
