"""The user's own code. It is imported only where a command or a call names it, and never for a file or a folder."""

import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from pinnrun.errors import BadInput, suggestion
from pinnrun.shell import quoted

# Targets that are part of pinnrun, and so need nobody's permission.
SHIPPED = {"modified_mlp": "pinnrun.architectures:ModifiedMLP", "piratenet": "pinnrun.architectures:PirateNet"}

Target = str | Callable[..., Any]


@dataclass(frozen=True)
class UserCode:
    """`targets` are networks, samplers and optimizers, by their names. Expressions call the `functions`."""

    targets: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @classmethod
    def named(cls, targets: Iterable[Target], functions: Mapping[str, Target]) -> "UserCode":
        """Imports those that are text."""
        found = {name_of(each): imported(each) for each in targets}
        return cls(found, {name: imported(each) for name, each in functions.items()})

    def target(self, group: str, stored: str) -> Callable[..., Any]:
        self.check_allowed({group: stored})
        return imported(SHIPPED[stored]) if stored in SHIPPED else self._matches(stored)[0]

    def check_allowed(self, needed: Mapping[str, str]) -> None:
        """`needed` has the target that a run has stored, for some groups."""
        missing = {group: each for group, each in needed.items() if each not in SHIPPED and not self._matches(each)}
        if shown := {group: ascii(each[:200])[1:-1] for group, each in missing.items()}:
            raise BadInput(
                f"This run needs {' and '.join(f'the {group} {each}' for group, each in shown.items())}, "
                "and a run folder never causes an import.\nIf you trust that code, add "
                f"{' '.join(f'--allow {quoted(each)}' for each in shown.values())} to this command, "
                f"or allow={list(shown.values())} to pinnrun.load."
            )

    def _matches(self, stored: str) -> list[Callable[..., Any]]:
        """A file may have moved since a run stored its name, so the same last name will do."""
        if stored in self.targets:
            return [self.targets[stored]]
        return [each for name, each in self.targets.items() if _attribute(name) == _attribute(stored)]

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle has no way to send a lambda, or a class from a notebook.
        import cloudpickle

        return _unpickled, (cloudpickle.dumps((self.targets, self.functions)),)


NO_CODE = UserCode()


def _unpickled(content: bytes) -> UserCode:
    import cloudpickle

    return UserCode(*cloudpickle.loads(content))


def name_of(target: Target) -> str:
    if isinstance(target, str):
        return target
    named = target if hasattr(target, "__qualname__") else getattr(target, "func", type(target))
    return f"{named.__module__}:{named.__qualname__}"


def imported(target: Target) -> Callable[..., Any]:
    """`my_file:Net`, `folder/my_file.py:Net` or `package.module:Net`."""
    if callable(target):
        return target
    if not isinstance(target, str) or not re.fullmatch(r".+:[^\W\d]\w*(\.\w+)*", target):
        raise BadInput(
            f"{str(target)[:80]} names no code. Write FILE:NAME, as in my_file:Net or nets/mine.py:Net. "
            f"The networks that come with pinnrun are {' and '.join(SHIPPED)}."
        )
    place, _, attribute = target.rpartition(":")
    try:
        module = _module(place)
    except BadInput:
        raise
    except Exception as error:  # The user's file can fail in any way.
        raise BadInput(f"{target}: importing {place} failed. {described(error)}") from error
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = [name for name, each in vars(module).items() if callable(each) and not name.startswith("_")]
        raise BadInput(f"{target}: {place} has no {attribute}. {suggestion(attribute, names)}") from None
    if not callable(found):
        raise BadInput(f"{target}: {attribute} is neither a class nor a function.")
    return found


def described(error: BaseException) -> str:
    """An error in the user's code, with the last line outside the libraries that it passed through."""
    import traceback

    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent), "<frozen")
    own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(libraries)]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}{where}."


def _attribute(name: str) -> str:
    return name.rpartition(":")[2].rpartition(".")[2]


def _module(place: str) -> ModuleType:
    path = Path(place if place.endswith(".py") else f"{place.replace('.', '/')}.py").expanduser().absolute()
    if path.is_file() and not place.startswith("pinnrun."):
        return _from_file(path)
    if all(part.isidentifier() for part in place.split(".")) and importlib.util.find_spec(place.partition(".")[0]):
        return importlib.import_module(place)
    raise BadInput(f"There is no file {path}, and no installed module {place[:80]}. Check the name and the folder.")


def _from_file(path: Path) -> ModuleType:
    """Under a name of its own, so that it is never taken for another module, or for itself before an edit."""
    import cloudpickle

    source = path.read_bytes()
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        # It may import the files beside it. They come last, so that none stands in for a library.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)
    return sys.modules[name]
