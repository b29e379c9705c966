"""Presets, recipes and overrides as layers of entries, and the config that they give together.

An entry may be meant for some options only. It then waits on them, and has no effect unless they are chosen.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from pinnrun.compose import catalogue
from pinnrun.compose.catalogue import GROUPS
from pinnrun.errors import BadInput, suggestion

Choice = tuple[str, str]

# Two ways to state one size. Giving either puts aside what an earlier layer gave for the other.
RIVALS = {
    "optimizer.steps": ("total_steps",),
    "sampler.points": ("cells", "focus_cells"),
    "sampler.cells": ("points",),
}
SHORTHAND = ("schedule", "lbfgs")
NO_NETWORK = (("representation", "patches"), ("schedule", "stepped"))
# The keys of how a network is trained, by their first part.
TRAINING = ("representation", "sampler", "schedule", "optimizer", "loss")


@dataclass(frozen=True)
class Entry:
    """`strict` entries were asked for by name, so the chosen option must have their key.

    So must one that `insists`, having been written for the user's own code.
    """

    path: tuple[str, ...]
    value: Any
    origin: str = ""
    waits_on: tuple[Choice, ...] = ()
    strict: bool = False
    insists: bool = False

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def chooses(self) -> bool:
        return self.path[0] in GROUPS and self.path[1:] == ("name",)


def read_block(block: Any, origin: str, strict: bool = False, waits_on: tuple[Choice, ...] = ()) -> Iterator[Entry]:
    """The entries of a recipe: top-level keys, and `group: {name: option, key: value, OPTION: {key: value}}`."""
    for key, value in _items(block, origin):
        head, _, rest = key.partition(".")
        if head in GROUPS:
            inner = {rest: value} if rest else value if isinstance(value, Mapping) else {"name": value}
            yield from _read_group(head, inner, origin, strict, waits_on)
        else:
            path = tuple(key.split("."))
            for entry in _leaves(Entry(path, value, origin, waits_on, strict)):
                _check_top_level(entry)
                yield entry


def choose(layers: Sequence[Sequence[Entry]]) -> dict[str, str]:
    """Each group's option. One option's block may choose another group's, so this repeats until it settles."""
    defaults = {group: catalogue.default_options()[group] for group in GROUPS}
    # What the user chose comes first, so that the block of a default that it replaces is never read.
    chosen = defaults | {entry.path[0]: entry.value for entry in in_force(layers, {}) if entry.chooses}
    for _ in range(len(GROUPS) + 1):
        settled = defaults | {entry.path[0]: entry.value for entry in in_force(layers, chosen) if entry.chooses}
        if settled == chosen:
            return chosen
        chosen = settled
    raise BadInput("The recipe's option blocks choose each other's options in a circle. Remove one of their names.")


def in_force(layers: Sequence[Sequence[Entry]], chosen: Mapping[str, str]) -> list[Entry]:
    """The entries that apply, weakest first: by layer, and within one the general before the particular."""
    choices = set(chosen.items())
    if SHORTHAND in choices:
        choices.add(("schedule", "naive"))
    return [
        entry
        for layer in layers
        for entry in sorted(layer, key=lambda entry: len(entry.waits_on))
        if choices.issuperset(entry.waits_on) and (entry.strict or not _without_network(entry, choices))
    ]


def merge(entries: Sequence[Entry], chosen: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Entry]]:
    """The config, and for each key that was set the entry that set it last."""
    names = {group: "naive" if (group, name) == SHORTHAND else name for group, name in chosen.items()}
    config = {group: catalogue.option(group, names[group]) for group in GROUPS} | catalogue.top_level()
    setters: dict[str, Entry] = {}
    for entry in entries:
        head = entry.path[0]
        if head == "problem":
            continue
        if choice := _without_network(entry, chosen.items()):
            shown = f"{head}={entry.value}" if entry.chooses else entry.key[:80]
            raise BadInput(
                f"{shown} does nothing under {'='.join(choice)}, which trains no network.\n"
                f"Leave it out, or choose {choice[0]}=auto."
            )
        if head in GROUPS and entry.path[1] not in catalogue.option(head, names[head]):
            if entry.key == "representation.patches":
                if entry.strict:
                    _check_patches(entry.value, chosen[head])
            elif "target" in config[head] and (entry.strict or entry.insists):
                setters[entry.key] = entry
                reduce(lambda node, part: node.setdefault(part, {}), entry.path[:-1], config)[entry.path[-1]] = (
                    entry.value
                )
            elif entry.strict:
                raise _not_a_key(entry, chosen[head])
            continue
        setters[entry.key] = entry
        if not entry.chooses:
            _assign(config, entry)
        for rival in RIVALS.get(entry.key, ()) if entry.value is not None else ():
            if rival in config[head]:
                config[head][rival] = None
                setters.pop(f"{head}.{rival}", None)
    return config, setters


def check_overrides(entries: Sequence[Entry]) -> None:
    """Refuses two overrides of which one would undo the other."""
    given = {entry.key: entry.value for entry in entries if entry.value is not None and not entry.waits_on}
    for key, rivals in RIVALS.items():
        for rival in (f"{key.partition('.')[0]}.{name}" for name in rivals):
            if key in given and rival in given:
                raise BadInput(f"{key} and {rival} are two ways to give one size. Give only one of them.")
    if given.get("schedule.name") == "lbfgs" and given.get("optimizer.name", "lbfgs") != "lbfgs":
        raise BadInput(
            f"schedule=lbfgs is short for schedule=naive optimizer=lbfgs, so it cannot go with "
            f"optimizer={given['optimizer.name']}. Use schedule=naive."
        )


def _not_a_key(entry: Entry, option: str) -> BadInput:
    group, key = entry.path[:2]
    if others := catalogue.options_with(group, key):
        return BadInput(
            f"{entry.origin}{entry.key}: {group}={option} has no such key. It belongs to {group}={' or '.join(others)}."
        )
    return BadInput(f"{entry.origin}{entry.key[:80]}: there is no such key. {suggestion(key, _keys(group) - {'name'})}")


def _keys(group: str, only: str | None = None) -> set[str]:
    return {key for name in ([only] if only else catalogue.names(group)) for key in catalogue.option(group, name)}


def _without_network(entry: Entry, choices: Collection[Choice]) -> Choice | None:
    """The choice, if any, that leaves no network for this entry to act on."""
    trains = entry.path[0] in TRAINING or (entry.key == "dtype" and entry.value != "float64")
    return next((each for each in NO_NETWORK if trains and each in choices and each[0] != entry.path[0]), None)


def _check_patches(asked: Any, option: str) -> None:
    """Only `auto` has the choice. With any other option the key may still say what is so."""
    if not isinstance(asked, bool):
        raise BadInput(f"representation.patches: got {str(asked)[:60]}, and expected true or false.")
    if asked and option != "patches":
        raise BadInput(
            f"representation.patches=true cannot go with representation={option}, which is a network alone.\n"
            "Leave it out, or add representation=auto."
        )
    if not asked and option == "patches":
        raise BadInput(
            "representation.patches=false, which every experiment sets too, cannot go with representation=patches.\n"
            "For a network alone, choose representation=auto."
        )


def _items(block: Any, origin: str) -> list[tuple[str, Any]]:
    if not isinstance(block, Mapping):
        raise BadInput(f"{origin}expected `key: value` lines, got {str(block)[:60]}.")
    return [(str(key), value) for key, value in block.items()]


def _read_group(
    group: str, block: Any, origin: str, strict: bool, waits_on: tuple[Choice, ...], only: str | None = None
) -> Iterator[Entry]:
    keys, items = _keys(group, only), _items(block, f"{origin}{group}: ")
    for_code = "target" in (keys if only else block) or block.get("name") in catalogue.options_with(group, "target")
    for key, value in items:
        head, _, rest = key.partition(".")
        is_option = head in catalogue.names(group) and not only and not strict
        if key == "name" and not only:
            yield from _read_choice(group, value, origin, strict, waits_on)
        # `patches` is both a key and an option, whose block is a mapping.
        elif head in keys - {"name"} and not (is_option and (rest or isinstance(value, Mapping))):
            yield from _leaves(Entry((group, *key.split(".")), value, origin, waits_on, strict, for_code))
        elif is_option:
            yield from _read_group(
                group, {rest: value} if rest else value, origin, strict, (*waits_on, (group, head)), head
            )
        elif only and head in {*GROUPS, *catalogue.top_level(), "problem"}:
            yield from read_block({key: value}, origin, strict, waits_on)
        elif strict or for_code:
            # It may be an argument of the user's own code, which is known only once the options are chosen.
            yield from _leaves(Entry((group, *key.split(".")), value, origin, waits_on, strict, True))
        else:
            where = f"{group}.{only}" if only else group
            raise BadInput(f"{origin}{where}.{key[:60]}: there is no such key. {suggestion(head, keys - {'name'})}")


def _read_choice(group: str, typed: Any, origin: str, strict: bool, waits_on: tuple[Choice, ...]) -> Iterator[Entry]:
    try:
        name = catalogue.option_name(group, typed)
    except BadInput as error:
        raise BadInput(f"{origin}{error}") from None
    yield Entry((group, "name"), name, origin, waits_on, strict)
    if (group, name) == SHORTHAND:
        yield Entry(("optimizer", "name"), "lbfgs", origin, (*waits_on, SHORTHAND), strict)


def _leaves(entry: Entry) -> Iterator[Entry]:
    if not isinstance(entry.value, Mapping) or not entry.value:
        yield entry
        return
    for key, value in entry.value.items():
        path = (*entry.path, *str(key).split("."))
        yield from _leaves(replace(entry, path=path, value=value))


def _check_top_level(entry: Entry) -> None:
    if entry.path[0] == "problem" and len(entry.path) > 1:
        return
    valid = [key for key in catalogue.all_keys() if key not in ("preset", "problem", "experiment", "out")]
    if ".".join(entry.path[:2]) not in valid and entry.path[0] not in valid:
        nested = [key for key in valid if key.endswith(f".{entry.path[-1]}")]
        hint = (
            f"Did you mean {nested[0]}?"
            if nested
            else suggestion(entry.key, catalogue.all_keys() if entry.strict else valid)
        )
        raise BadInput(f"{entry.origin}{entry.key[:80]}: there is no such key. {hint}")


def _assign(config: dict[str, Any], entry: Entry) -> None:
    node = config
    for part in entry.path[:-1]:
        node = node.get(part)  # type: ignore[assignment]
        if not isinstance(node, dict):
            raise BadInput(f"{entry.origin}{entry.key[:80]}: {part} takes one value, and has no keys of its own.")
    last = entry.path[-1]
    if isinstance(node.get(last), dict):
        if entry.value not in (None, {}):
            raise BadInput(f"{entry.origin}{entry.key}={entry.value}: give a value by name, as in {entry.key}.NAME=10.")
        node[last] = {}
    elif entry.value is None and len(entry.path) > 2:
        node.pop(last, None)
    else:
        node[last] = entry.value
