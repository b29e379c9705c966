"""The options that run the user's own code: which code, on whose word, and with what keys."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pinnrun.compose import catalogue
from pinnrun.compose.layers import Entry
from pinnrun.errors import BadInput, suggestion
from pinnrun.shell import quoted
from pinnrun.user_code import SHIPPED, imported, name_of

# The arguments that come before a target's own keys.
_FIRST = {"representation": ("inputs", "outputs"), "sampler": ("request",), "optimizer": ("settings", "vector")}


def resolve_targets(config: dict[str, Any], setters: Mapping[str, Entry]) -> dict[str, Callable[..., Any]]:
    """Imports each target that the user named, and leaves its name in the `config`."""
    found = {}
    for group in (each for each in _FIRST if "target" in config[each]):
        chosen, key = config[group], f"{group}.target"
        if (target := chosen["target"]) is None:
            raise BadInput(f"{group}={chosen['name']} needs {key}=FILE:NAME. See docs/extending.md.")
        shipped = group == "representation" and isinstance(target, str) and target in SHIPPED
        if not (shipped or setters[key].strict):
            shown = ascii(str(target)[:200])[1:-1]
            raise BadInput(
                f"{setters[key].origin}{key} is {shown}, and a problem file never causes an import.\n"
                f"If you trust that code, add {quoted(f'{key}={shown}')} to this command or call."
            )
        try:
            code = imported(SHIPPED[target] if shipped else target)
        except BadInput as error:
            raise BadInput(f"{key}: {error}") from error.__cause__
        chosen["target"] = name_of(target)
        _check_keys(group, chosen, code)
        found[chosen["target"]] = code
    return found


def _check_keys(group: str, chosen: Mapping[str, Any], code: Callable[..., Any]) -> None:
    target, first, taken = chosen["target"], _FIRST[group], catalogue.option(group, chosen["name"])
    if not (inspect.isclass(code) or inspect.isroutine(code)) and hasattr(code, "forward"):
        raise BadInput(f"{group}.target: give the class of this network, which is built as NAME({', '.join(first)}).")
    signature = inspect.signature(code)
    try:
        bound = signature.bind_partial(*first).arguments
    except TypeError:
        raise BadInput(f"{group}.target: {target} is called with ({', '.join(first)}), and must take that.") from None
    others = [each for name, each in signature.parameters.items() if name not in bound]
    own = {each.name: each for each in others if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    for key in () if any(each.kind is each.VAR_KEYWORD for each in others) else chosen.keys() - taken.keys():
        if key not in own:
            raise BadInput(
                f"{group}.{key[:60]}: {target} has no such key. {suggestion(key, {*own, *taken} - {'name'})}"
            )
    for name, each in own.items():
        if name in taken:
            holder = {"sampler": "request.settings", "optimizer": "settings.optimizer"}.get(group)
            mend = f"Read it as {holder}.{name}, or rename" if holder else "Rename"
            raise BadInput(f"{group}.{name} is a key of pinnrun's own. {mend} that argument of {target}.")
        if each.default is each.empty and name not in chosen:
            raise BadInput(f"{group}.{name}: {target} has no default for it. Give {group}.{name}=VALUE.")
