"""Which derivatives go through a network together, and the rules that carry them.

A stream is a linear combination of partial derivatives, each named by a multi-index. Most are one derivative.
An operator such as a Laplacian travels as one stream, because every layer is linear in the highest derivatives.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

Index = tuple[int, ...]
Stream = tuple[tuple[Index, float], ...]
# Triples (coefficient, a, b): a stream's value is the sum of coefficient * left[a] * right[b].
Rule = tuple[tuple[float, int, int], ...]


def single(index: Index) -> Stream:
    return ((index, 1.0),)


def below(index: Index) -> list[Index]:
    """Every multi-index that is nowhere above this one, itself included."""
    return list(itertools.product(*(range(order + 1) for order in index)))


def _binomial(top: Index, bottom: Index) -> int:
    return math.prod(map(math.comb, top, bottom))


def _less(index: Index, other: Index) -> Index:
    return tuple(a - b for a, b in zip(index, other, strict=True))


@dataclass(frozen=True)
class Streams:
    """Streams in order of degree, the plain value first, with all the lower derivatives that they depend on."""

    members: tuple[Stream, ...]

    @classmethod
    def covering(cls, wanted: Iterable[Stream], dimension: int) -> "Streams":
        members = {single((0,) * dimension), *wanted}
        members |= {single(low) for stream in members for index, _ in stream for low in below(index) if low != index}
        return cls(tuple(sorted(members, key=lambda stream: (max(sum(index) for index, _ in stream), stream))))

    def __len__(self) -> int:
        return len(self.members)

    def position(self, stream: Stream) -> int:
        return self.members.index(stream)

    @cached_property
    def product(self) -> tuple[Rule, ...]:
        """Leibniz's rule for each stream of a product f g."""
        return tuple(self._rule(place, chained=False) for place in range(len(self)))

    @cached_property
    def square(self) -> tuple[Rule, ...]:
        """The same for f f, with equal terms merged."""
        merged: list[dict[tuple[int, int], float]] = [defaultdict(float) for _ in self.members]
        for terms, rule in zip(merged, self.product, strict=True):
            for coefficient, a, b in rule:
                terms[min(a, b), max(a, b)] += coefficient
        return tuple(tuple((value, a, b) for (a, b), value in terms.items()) for terms in merged)

    @cached_property
    def chain(self) -> tuple[Rule, ...]:
        """Each stream of y = f(z) from those of f'(z) and z: differentiate once, then use Leibniz's rule."""
        return ((), *(self._rule(place, chained=True) for place in range(1, len(self))))

    @cached_property
    def feeding(self) -> frozenset[int]:
        """The streams of f'(z) that the chain rule reads."""
        return frozenset(a for rule in self.chain for _, a, _ in rule)

    def _rule(self, place: int, chained: bool) -> Rule:
        terms = [(1.0, 0, place)] if chained or place == 0 else [(1.0, 0, place), (1.0, place, 0)]
        for index, weight in self.members[place]:
            first = next((axis for axis, order in enumerate(index) if order), None)
            top = tuple(order - (chained and axis == first) for axis, order in enumerate(index))
            for low in below(top):
                if any(low) and low != index:
                    rest = self.position(single(_less(index, low)))
                    terms.append((weight * _binomial(top, low), self.position(single(low)), rest))
        return tuple(terms)
