"""A cell's text as a number, in the spellings of spreadsheets, Fortran, MATLAB and NumPy."""

import math
import re
from collections import Counter
from collections.abc import Iterable

EMPTY = frozenset({"", "-", "--", "—", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none"})
PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
# Full-width forms only: Unicode's own folding would also turn 10² into 102.
PLAIN_SIGNS |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
UNSIGNED = r"(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:[ed][+-]?\d+)?"
REAL = re.compile(rf"[+-]?{UNSIGNED}")
COMPLEX = re.compile(rf"(?:[+-]?{UNSIGNED} ?[+-] ?|[+-]?){UNSIGNED}[ij]")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def plain(cell: str) -> str:
    return (cell if cell.isascii() else cell.translate(PLAIN_SIGNS)).strip().removeprefix("'").lower()


def number(cell: str, decimal: str | None) -> float | complex:
    """NaN for an empty cell. The ValueError for anything else but a number says what is wrong, and the mend.

    `decimal` is the file's decimal mark. It matters only for a cell like 1,234; None allows either mark there.
    """
    text = plain(cell)
    if text in EMPTY:
        return math.nan
    if decimal and (doubt := TWO_READINGS.fullmatch(text)) and doubt[1] != decimal:
        raise ValueError(
            f"could be {text.replace(doubt[1], '')} or {text.replace(',', '.')}. "
            "Save the file with one decimal mark and no thousands separators, or write a fourth decimal"
        )
    if not REAL.fullmatch(text) and (grouped := GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if REAL.fullmatch(text):
        return float(text.replace(",", ".").replace("d", "e"))
    if COMPLEX.fullmatch(text := text.removeprefix("(").removesuffix(")")):
        return complex(text.translate(str.maketrans(",di", ".ej", " ")))
    raise ValueError(
        "is not a finite number. Write the number alone, leave the cell empty for a missing value, or remove the row"
    )


def is_number(cell: str) -> bool:
    try:
        value = number(cell, None)
    except ValueError:
        return False
    return not math.isnan(value.real)


def is_text(cell: str) -> bool:
    return plain(cell) not in EMPTY and not is_number(cell)


def decimal_mark(cells: Iterable[str], usual: str) -> str:
    """The mark of most of the numbers that can be read in only one way, or else the usual one."""
    clear = (text for text in map(plain, cells) if REAL.fullmatch(text) and not TWO_READINGS.fullmatch(text))
    marks = Counter(letter for text in clear for letter in text if letter in ".,")
    return marks.most_common(1)[0][0] if marks else usual
