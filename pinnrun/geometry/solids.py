"""Shapes joined by +, - and &, from left to right."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput, suggestion
from pinnrun.geometry.shapes import Shape

DEEPEST = 50


@dataclass(frozen=True, eq=False)
class Solid:
    """`steps` are pairs of an operator and its operand. The first operator is +."""

    steps: tuple[tuple[str, "Shape | Solid"], ...]

    @property
    def shapes(self) -> list[Shape]:
        return [shape for _, part in self.steps for shape in (part.shapes if isinstance(part, Solid) else [part])]

    def contains(self, positions: Array) -> Array:
        return self._fold(lambda part: np.where(part.contains(positions), -1, 1)) < 0

    def distance(self, positions: Array, scale: Array) -> Array:
        """As a shape's, but also zero where two outlines cancel."""
        return self._fold(lambda part: part.distance(positions, scale))

    def _fold(self, signed: Callable[["Shape | Solid"], Array]) -> Array:
        result = signed(self.steps[0][1])
        for operator, part in self.steps[1:]:
            other = -signed(part) if operator == "-" else signed(part)
            result = np.minimum(result, other) if operator == "+" else np.maximum(result, other)
        return result


def parse_solid(text: str, shapes: Mapping[str, Shape], key: str) -> Solid:
    def refuse(reason: str) -> BadInput:
        return BadInput(f"{key}: in '{text[:120]}', {reason} Join shapes by +, - and &, as in 'box - (a + b)'.")

    # Reversed, so that the next token is popped. An empty one ends the text.
    tokens = ["", *reversed(re.findall(r"\w+|\S", text))]

    def operand(depth: int) -> Shape | Solid:
        token = tokens.pop()
        if token == "(":
            if depth == DEEPEST:
                raise refuse(f"brackets are nested more than {DEEPEST} deep.")
            return chain(")", depth + 1)
        if not token.isidentifier():
            raise refuse(f"a shape is missing before {repr(token[:40]) if token else 'the end'}.")
        if token not in shapes:
            raise BadInput(f"{key}: {token[:40]} is not a shape. {suggestion(token, shapes)}")
        return shapes[token]

    def chain(closing: str, depth: int) -> Solid:
        steps = [("+", operand(depth))]
        while (token := tokens.pop()) != closing:
            if token not in ("+", "-", "&"):
                raise refuse(f"{token[:40]!r} is out of place." if token else "a bracket is not closed.")
            steps.append((token, operand(depth)))
        return Solid(tuple(steps))

    return chain("", 0)
