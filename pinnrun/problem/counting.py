"""Counts and lists in words, for messages."""

from collections.abc import Sequence


def some(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * int(count != 1)}"


def are(count: int) -> str:
    return {0: "none is", 1: "1 is"}.get(count, f"{count} are")


def listed(names: Sequence[str]) -> str:
    shown = [*names[:6], f"{len(names) - 6} more"] if len(names) > 7 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
