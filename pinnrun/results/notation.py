"""The two notations in which formulas are set: MathML for pages, and Matplotlib's mathtext for pictures."""

from typing import Protocol

from pinnrun.results.page import joined, tag


class Notation(Protocol):
    """`word` and `sign` take plain text. The others take what these methods have returned."""

    def word(self, text: str, upright: bool = False) -> str: ...
    def sign(self, text: str) -> str: ...
    def gap(self) -> str: ...
    def row(self, *parts: str) -> str: ...
    def fraction(self, above: str, below: str) -> str: ...
    def raised(self, base: str, exponent: str) -> str: ...
    def lowered(self, base: str, index: str) -> str: ...
    def root(self, inner: str) -> str: ...
    def fenced(self, inner: str, fences: str = "()") -> str: ...


class MathML:
    """Only the elements of MathML Core, which browsers draw without a script."""

    def word(self, text: str, upright: bool = False) -> str:
        return tag("mtext" if upright else "mi", text)

    def sign(self, text: str) -> str:
        return tag("mo", text)

    def gap(self) -> str:
        return tag("mspace", width="0.2em")

    def row(self, *parts: str) -> str:
        return tag("mrow", *parts) if len(parts) != 1 else joined(parts)

    def fraction(self, above: str, below: str) -> str:
        return tag("mfrac", above, below)

    def raised(self, base: str, exponent: str) -> str:
        return tag("msup", base, exponent)

    def lowered(self, base: str, index: str) -> str:
        return tag("msub", base, index)

    def root(self, inner: str) -> str:
        return tag("msqrt", inner)

    def fenced(self, inner: str, fences: str = "()") -> str:
        # A browser would stretch them far beyond a letter with a tail.
        tall = "true" if "<mfrac>" in inner else "false"
        return tag("mrow", tag("mo", fences[0], stretchy=tall), inner, tag("mo", fences[1], stretchy=tall))


class Mathtext:
    """The grammar's names and numbers hold no character that mathtext acts on, but for the underscore."""

    def word(self, text: str, upright: bool = False) -> str:
        text = text.replace("_", r"\_").replace(" ", r"\ ")
        return rf"\mathrm{{{text}}}" if upright or len(text) > 1 else f"{{{text}}}"

    def sign(self, text: str) -> str:
        return {"−": "-", "·": r"\cdot ", "×": r"\times ", "∫": r"\int ", "≤": r"\leq ", "≥": r"\geq "}.get(text, text)

    def gap(self) -> str:
        return r"\,"

    def row(self, *parts: str) -> str:
        return "".join(parts)

    def fraction(self, above: str, below: str) -> str:
        return rf"\dfrac{{{above}}}{{{below}}}"

    def raised(self, base: str, exponent: str) -> str:
        return f"{{{base}}}^{{{exponent}}}"

    def lowered(self, base: str, index: str) -> str:
        return f"{{{base}}}_{{{index}}}"

    def root(self, inner: str) -> str:
        return rf"\sqrt{{{inner}}}"

    def fenced(self, inner: str, fences: str = "()") -> str:
        return rf"\left{fences[0]}{inner}\right{fences[1]}"
