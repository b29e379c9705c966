"""A checkpoint of an earlier format, rewritten key by key as the next one."""

import itertools
import math
from collections.abc import Callable
from typing import Any

Stored = dict[str, Any]

# Format 1 kept a stop reason as its words.
_REASONS = {
    "reached the tolerance": "reached",
    "it was no longer gaining": "no_gain",
    "the noise of the observations allows no more": "noise",
    "the problem has no unique solution": "not_unique",
    "took its steps": "took_steps",
}
_ATTEMPT = ("estimated_at", "stalled", "uncorrected", "parent", "newton", "fruitless", "round_error", "round_residual")


def _from_format_1(content: Stored) -> Stored:
    """It kept no estimates, so the run makes them again when it needs them."""
    training, solution = content["training"], content["solution"]
    march, steering, ended = training["march"], training["steering"], training["ended"]
    pursuit, fit, spans = steering["pursuit"], march["fit"], list(itertools.pairwise(march["edges"]))

    def answer(span: tuple[float, float], piece: Stored, finished: bool = True) -> Stored:
        return {"span": span, "approximation": piece, "finished": finished} | dict.fromkeys(
            ("estimate", "own", "training")
        )

    # In a further pass, the pieces from the window in hand on are those of the pass before.
    answers = [answer(*each) for each in zip(spans, march["pieces"], strict=False)]
    again = not ended and len(answers) > march["window"]
    run = {
        **{key: steering[key] for key in ("passes", "strictness", "least", "floors")},
        **{key: pursuit[key] for key in ("mends", "restarts")},
        "tolerance": training["tolerance"],
        "forecast": {"ratio": pursuit["ratio"], "gain": pursuit["reach"], "measured": pursuit.get("measured", False)},
        "attempt": {key: pursuit[key] for key in _ATTEMPT} | ({} if pursuit["candidate"] else {"parent": math.inf}),
        "estimates": 0,
        "due": False,
        "best": None,
        "limit": None,
    }
    fit = fit | {"causal_start": False, "validated_start": False, "optimizer": {"taken": 0} | fit["optimizer"]}
    return content | {
        "solution": {"approximation": solution, "bounds": solution["bounds"]},
        "training": {
            "steps": training["steps"],
            "fronts": training["fronts"],
            "run": run,
            "march": march
            | {
                "finished": answers if ended else answers[: march["window"]],
                "previous": [each["approximation"] for each in answers] if again else [],
                "fit": fit,
            },
            "best": None if ended or not pursuit["best"] else answer(spans[march["window"]], pursuit["best"], False),
            "candidate": None if ended else pursuit["candidate"],
            "earlier": answers if again and len(spans) > 1 else [],
            "ended": ended and {"reason": _REASONS.get(ended, "stuck"), "words": "" if ended in _REASONS else ended},
        },
    }


# The keys that formats 3 to 5 added, with their neutral values, by a key that only their record has.
_ADDED_IN_3: dict[str, Stored] = {
    "stage_outputs": {"cells": None, "splines": None},
    "validated_start": {"trust": {}},
    "longest": {"choice": None, "led": False},
    "worst_term": {"agreement": None, "spread": None, "checked": False, "imbalance": 0.0, "biases": {}},
    "own": {"network": None},
    "restarts": {"starts": 0, "patches_failed": False},
    "waves": {"frequencies": ()},
}
_ADDED_IN_4: dict[str, Stored] = {
    "stage_outputs": {"windows": None},
    "restarts": {"stepping_tried": False},
    "fronts": {"stepping": None},
}
_ADDED_IN_5: dict[str, Stored] = {"stage_outputs": {"module": None}, "diffusivity": {"exact": False}}


def _completed(node: Any, additions: dict[str, Stored]) -> Any:
    if isinstance(node, list | tuple):
        return type(node)(_completed(each, additions) for each in node)
    if not isinstance(node, dict):
        return node
    added = {key: value for mark, keys in additions.items() if mark in node for key, value in keys.items()}
    return added | {key: _completed(value, additions) for key, value in node.items()}


def _from_format_2(content: Stored) -> Stored:
    return content | {"answers": ()} | {key: _completed(content[key], _ADDED_IN_3) for key in ("solution", "training")}


def _from_format_3(content: Stored) -> Stored:
    return content | {key: _completed(content[key], _ADDED_IN_4) for key in ("solution", "answers", "training")}


def _from_format_4(content: Stored) -> Stored:
    answers = content.keys() & {"solution", "answers", "training", "family"}
    return content | {key: _completed(content[key], _ADDED_IN_5) for key in answers}


# By the format that each step reads.
MIGRATIONS: dict[int, Callable[[Stored], Stored]] = {
    1: _from_format_1,
    2: _from_format_2,
    3: _from_format_3,
    4: _from_format_4,
}
