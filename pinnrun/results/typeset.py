"""Equations set as the user wrote them, with their own parameters and definitions left in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pinnrun.problem.grammar import Node, parse, sides
from pinnrun.results.notation import Notation

GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
LETTERS = dict(zip(GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))
PREFIXES = ("lap", "grad", "div", "dn", "d", "integral")
ATOMS = ("name", "number", "call", "vector")


def with_values(node: Node, values: Mapping[str, str]) -> Node:
    """The tree with these names replaced by numbers, which are given as text."""
    if node.kind == "name" and node.text in values:
        return parse(values[node.text])
    return replace(node, children=tuple(with_values(child, values) for child in node.children))


@dataclass(frozen=True)
class Typesetter:
    """A function among the `declared` names is the user's own, and does not get the sign of a built-in one."""

    notation: Notation
    declared: frozenset[str] = frozenset()

    def equation(self, text: str, values: Mapping[str, str] | None = None) -> str:
        left, right = (self.set(with_values(parse(side), values or {})) for side in sides(text))
        return self.notation.row(left, self.notation.sign("="), right)

    def set(self, node: Node) -> str:
        out, children = self.notation, node.children
        match node.kind:
            case "name":
                return self.name(node.text)
            case "number":
                return self._number(node.text)
            case "call":
                return self._call(node.text, children)
            case "vector":
                return out.fenced(self._listed(children), "[]")
            case "sum" | "negative":
                return self._sum(children if node.kind == "sum" else [node])
            case "product":
                return self._product(children)
            case "power":
                plain = children[0].kind == "name" or children[0].text.isdigit() or children[0].text == "abs"
                return out.raised(self._enclosed(children[0], not plain), self.set(children[1]))
            case "compare":
                sign = {"<=": "≤", ">=": "≥"}.get(node.text, node.text)
                return out.row(self.set(children[0]), out.sign(sign), self.set(children[1]))
        word = out.word(f"\xa0{node.kind}\xa0", upright=True)
        parts = [self._enclosed(child, child.kind in ("and", "or") and len(child.children) > 1) for child in children]
        return out.row(word, *parts) if node.kind == "not" else out.row(*_between(parts, word))

    def name(self, text: str) -> str:
        """`lambda2` is λ₂, and what follows an underscore is lowered. Words such as `flow_rate` stay whole."""
        out = self.notation
        match = re.fullmatch(r"([^\W\d_]+)(\d*)(?:_(\w+))?", text)
        if not match:
            return out.word(text)
        stem, digits, rest = match.groups()
        if len(stem) > 1 and stem not in LETTERS and (digits or len(rest or "") > 3):
            return out.word(text)
        indices = [out.word(digits, upright=True)] if digits else []
        if rest:
            letters = rest if len(rest) <= 2 or set(rest) <= set("xyzt") else [rest]
            letters = [LETTERS[rest]] if rest in LETTERS else ["∞"] if rest == "inf" else letters
            indices.append(out.row(*(out.word(each, upright=each.isdigit()) for each in letters)))
        base = out.word(LETTERS.get(stem, stem))
        return out.lowered(base, out.row(*_between(indices, out.sign(",")))) if indices else base

    def _number(self, text: str) -> str:
        out = self.notation
        digits, _, exponent = text.lower().partition("e")
        if not exponent:
            return out.word(digits, upright=True)
        power = out.raised(out.word("10", True), out.word(str(int(exponent)).replace("-", "−"), True))
        return power if digits == "1" else out.row(out.word(digits, True), out.sign("×"), power)

    def _enclosed(self, node: Node, needed: bool) -> str:
        return self.notation.fenced(self.set(node)) if needed else self.set(node)

    def _listed(self, nodes: Sequence[Node]) -> str:
        return self.notation.row(*_between([self.set(node) for node in nodes], self.notation.sign(",")))

    def _sum(self, members: Sequence[Node]) -> str:
        parts: list[str] = []
        for member in members:
            negative, member = _unsigned(member)
            if negative or parts:
                parts.append(self.notation.sign("−" if negative else "+"))
            parts.append(self._enclosed(member, member.kind == "sum"))
        return self.notation.row(*parts)

    def _product(self, members: Sequence[Node]) -> str:
        """The factors up to the last divisor make one fraction, and the rest follow it."""
        product = Node("product", tuple(members))
        if _unsigned(product)[0]:
            return self._sum([product])
        end = max((at + 1 for at, member in enumerate(members) if member.kind == "reciprocal"), default=0)
        if not end:
            return self._factors(members)
        above = [member for member in members[:end] if member.kind != "reciprocal"]
        below = [member.children[0] for member in members[:end] if member.kind == "reciprocal"]
        over, under = (self.set(each[0]) if len(each) == 1 else self._factors(each) for each in (above, below))
        return self._factors(members[end:], self.notation.fraction(over, under))

    def _factors(self, members: Sequence[Node], *first: str) -> str:
        out, parts = self.notation, list(first)
        for at, member in enumerate(members):
            # An operator's sign would seem to act on the factors after it too.
            reaches_on = member.kind == "call" and member.text in PREFIXES and at < len(members) - 1
            enclosed = member.kind == "sum" or _unsigned(member)[0] or reaches_on
            if parts:
                parts.append(out.sign("·") if _starts_with_number(member) and not enclosed else out.gap())
            parts.append(self._enclosed(member, enclosed))
        return out.row(*parts)

    def _call(self, name: str, arguments: Sequence[Node]) -> str:
        out = self.notation
        if name in self.declared or not arguments:
            return out.row(self.name(name), out.fenced(self._listed(arguments)))
        operand = self._enclosed(arguments[0], arguments[0].kind not in ATOMS)
        match name, len(arguments):
            case "sqrt", 1:
                return out.root(self.set(arguments[0]))
            case "abs", 1:
                return out.fenced(self.set(arguments[0]), "||")
            case "lap", 1:
                return out.row(out.raised(out.word("∇", True), out.word("2", True)), operand)
            case "grad", 1:
                return out.row(out.word("∇", True), operand)
            case "div", 1:
                return out.row(out.word("∇", True), out.sign("·"), operand)
            case "dn", 1:
                return out.row(out.lowered(out.word("∂"), out.word("n")), operand)
            case "d", count if count > 1:
                along = Counter(self.set(each) for each in arguments[1:])
                signs = [(out.lowered(out.word("∂"), axis), order) for axis, order in along.items()]
                signs_raised = [
                    out.raised(sign, out.word(str(order), True)) if order > 1 else sign for sign, order in signs
                ]
                return out.row(*signs_raised, operand)
            case "integral", count:
                place = out.word(arguments[1].text if count > 1 else "domain", upright=True)
                return out.row(
                    out.lowered(out.sign("∫"), place), self._enclosed(arguments[0], arguments[0].kind == "sum")
                )
        return out.row(self.name(name), out.fenced(self._listed(arguments)))


def _unsigned(node: Node) -> tuple[bool, Node]:
    """Whether a term starts with a minus sign, and the term without it."""
    if node.kind == "negative":
        negative, rest = _unsigned(node.children[0])
        return not negative, rest
    if node.kind == "product":
        negative, first = _unsigned(node.children[0])
        return negative, replace(node, children=(first, *node.children[1:]))
    return False, node


def _starts_with_number(node: Node) -> bool:
    return node.kind == "number" or (node.kind in ("power", "product") and _starts_with_number(node.children[0]))


def _between(parts: Sequence[str], separator: str) -> list[str]:
    return [each for part in parts for each in (separator, part)][1:]


def declared_functions(spec: Mapping[str, object]) -> frozenset[str]:
    """The names in a problem file that can be called."""
    sections = (spec.get(key) for key in ("fields", "definitions", "tables"))
    names = (name for each in sections if isinstance(each, Mapping | list) for name in each)
    return frozenset(name.partition("(")[0].strip() for name in names if isinstance(name, str))
