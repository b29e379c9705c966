"""Text becomes a syntax tree. Python's parser finds the structure, and nothing is ever executed.

The text is cut into tokens first, and names and numbers reach the parser as placeholders. So `lambda` is a name,
`010` is ten, and `^` binds like `**`.
"""

import ast
import re
from dataclasses import dataclass

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.entries import CONNECTIVES, NAME, shown

_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?P<name>{NAME})|(?P<sign>\*\*|<=|>=|[-+*/^<>(),\[\]])|(?P<other>\S)")
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_HINTS = {
    "=": "Only an equation has one; a condition compares with <, <=, > or >=.",
    "'": "Write a derivative as u_x or d(u, x).",
    "|": "Write abs(f), or `or` between conditions.",
    "&": "Write `and` between conditions.",
    **dict.fromkeys("−–—", "Write a plain minus sign, -."),
    **dict.fromkeys("·×⋅", "Write a product with *."),
}


@dataclass(frozen=True)
class Node:
    """`kind` is number, name or call (each with `text`), vector, sum, negative, product, reciprocal, power,
    compare (with its sign as `text`), and, or, not."""

    kind: str
    children: tuple["Node", ...] = ()
    text: str = ""


def parse(text: str) -> Node:
    if len(text) > limits.EXPRESSION_LENGTH:
        raise BadInput(
            f"an expression has at most {limits.EXPRESSION_LENGTH:,} characters. Move parts to `definitions`."
        )
    code, leaves = _placeholders(text)
    try:
        return _convert(ast.parse(code, mode="eval").body, leaves, 0)
    except SyntaxError:
        raise BadInput("this is not a whole expression. Check its brackets, commas and operators.") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None


def sides(text: str) -> tuple[str, str]:
    """The two sides of an equation."""
    pieces = re.split(r"(?<![<>])=", text)
    if len(pieces) != 2 or not all(piece.strip() for piece in pieces):
        raise BadInput("an equation has the form `left = right`, with one equals sign.")
    return pieces[0], pieces[1]


def _placeholders(text: str) -> tuple[str, list[Node]]:
    words: list[str] = []
    leaves: list[Node] = []
    last, last_kind, depth = "", "sign", 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        kind = "sign" if token in CONNECTIVES else str(match.lastgroup)
        if kind == "other":
            hint = _HINTS.get(token, "An expression has numbers, names, + - * / ^, brackets and functions.")
            raise BadInput(f"the character {token!r} has no meaning here. {hint}")
        after_value = last_kind != "sign" or last in (")", "]")
        if after_value and (kind != "sign" or token == "[" or (token == "(" and last_kind != "name")):
            raise BadInput(f"an operator is missing between {shown(last)} and {shown(token)}. A product needs its *.")
        depth += (token in "([") - (token in ")]")
        if depth > limits.EXPRESSION_NESTING:
            raise _too_deep()
        if kind == "sign":
            words.append("**" if token == "^" else token)
        else:
            words.append(f"_{len(leaves)}")
            leaves.append(Node(kind, text=token))
        last, last_kind = token, kind
    return " ".join(words), leaves


def _too_deep() -> BadInput:
    return BadInput(f"an expression is nested at most {limits.EXPRESSION_NESTING} deep. Move parts to `definitions`.")


def _convert(tree: ast.expr, leaves: list[Node], depth: int) -> Node:
    if depth > limits.EXPRESSION_NESTING:
        raise _too_deep()

    def below(*trees: ast.expr) -> tuple[Node, ...]:
        return tuple(_convert(each, leaves, depth + 1) for each in trees)

    def chain(kind: str, direct: type, inverse: type, inverted: str) -> Node:
        # A long sum is deep in Python's tree, but is not nested in any sense that matters.
        rest, members = tree, []
        while isinstance(rest, ast.BinOp) and isinstance(rest.op, (direct, inverse)):
            member = below(rest.right)
            members.append(member[0] if isinstance(rest.op, direct) else Node(inverted, member))
            rest = rest.left
        return Node(kind, (*below(rest), *reversed(members)))

    match tree:
        case ast.Name(id=name):
            return leaves[int(name[1:])]
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return chain("sum", ast.Add, ast.Sub, "negative")
        case ast.BinOp(op=ast.Mult() | ast.Div()):
            return chain("product", ast.Mult, ast.Div, "reciprocal")
        case ast.BinOp(op=ast.Pow()):
            return Node("power", below(tree.left, tree.right))
        case ast.UnaryOp(op=op):
            return Node({ast.USub: "negative", ast.UAdd: "sum", ast.Not: "not"}[type(op)], below(tree.operand))
        case ast.BoolOp(op=op):
            return Node("and" if isinstance(op, ast.And) else "or", below(*tree.values))
        case ast.Compare():
            values = below(tree.left, *tree.comparators)
            signs = [_COMPARISONS[type(op)] for op in tree.ops]
            return Node("and", tuple(Node("compare", values[at : at + 2], sign) for at, sign in enumerate(signs)))
        case ast.List(elts=[_, *_]):
            return Node("vector", below(*tree.elts))
        case ast.Tuple(elts=[_, *_]):
            raise BadInput("a comma has no meaning here. Write a decimal point, as in 0.5, or a vector as [a, b].")
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            return Node("call", below(*tree.args), leaves[int(name[1:])].text)
    raise SyntaxError
