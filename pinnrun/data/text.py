"""Tables in text: CSV, TSV, columns between spaces, and COMSOL's exports."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from pinnrun.data.cells import decimal_mark
from pinnrun.data.layout import HEAD_ROWS, Row, find_layout
from pinnrun.data.request import Request
from pinnrun.data.sheet import Sheet, without_remarks
from pinnrun.errors import BadInput

# The order settles ties: `0,5;0,6` has two numbers at the semicolon, and two at the commas.
DELIMITERS = ("\t", ";", "|", " ", ",")
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells and not comments.
COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|%|//)[#%]* *")
SPACED_HEADER = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^@]*?[)\]](?!\S))?(?: @ \S+(?:(?<=[,:;]) \S+)*)?)')


def read_text(path: Path, request: Request) -> Sheet:
    # A stray byte in a title or a unit does no harm, and one in a number is refused with its row.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\x1a").split("\n")
    if any("\0" in line for line in lines):
        raise BadInput(f"{request.file} is not UTF-8 text. Save it as CSV UTF-8, .xlsx, .npz or .mat.")
    comments = {index for index, line in enumerate(lines) if COMMENT.match(line)}
    heads = {mark: list(islice(rows_of(lines, comments, mark), HEAD_ROWS)) for mark in DELIMITERS}
    delimiter = choose_delimiter({mark: [row for row, _ in head] for mark, head in heads.items()}, request)
    head, line_of = [row for row, _ in heads[delimiter]], {row.number: line for row, line in heads[delimiter]}
    header, first = find_layout(head, request)
    body = [row for row in head if row.number >= first.number and not row.comment]

    headers = [cell.strip() for cell in header.cells[: header.width]] if header else []
    if header and delimiter == " ":
        headers = spaced_headers(lines[line_of[header.number]], max(row.width for row in body if row.numbers))
    for index in comments:
        lines[index] = ""
    decimal = decimal_mark((cell for row in body for cell in row.cells), "," if delimiter == ";" else ".")
    # One spare column, for a delimiter at the end of a later row.
    width = max(len(headers), *(len(row.cells) for row in body)) + 1
    cells = parse(lines[line_of[first.number] :], first.number, delimiter, decimal, width, request.file)
    cells = without_remarks(cells, headers or [""] * first.width)
    if delimiter == " ":
        check_gaps(cells, lines, len(headers) or first.width, request.file)
    if delimiter in " ," and (headers or delimiter == " "):
        check_overflow(cells, len(headers) or first.width, request.file)
    used = max(len(headers), 1 + max((column for column in cells if cells[column].notna().any()), default=0))
    return Sheet(headers + [""] * (used - len(headers)), cells.iloc[:, :used], decimal)


def rows_of(lines: Sequence[str], comments: set[int], delimiter: str) -> Iterator[tuple[Row, int]]:
    """Each row that is not empty, and the index of its first line: a quoted cell may span several."""

    def prepared() -> Iterator[str]:
        for index, line in enumerate(lines):
            line = COMMENT.sub("", line, count=1) if index in comments else line
            yield (" ".join(line.split()) if delimiter == " " else line) + "\n"

    reader = csv.reader(prepared(), delimiter=delimiter, skipinitialspace=True)
    start = 0
    for number, cells in enumerate(reader, 1):
        if (row := Row(number, cells, start in comments)).width:
            yield row, start
        start = reader.line_num


def choose_delimiter(heads: dict[str, list[Row]], request: Request) -> str:
    """The one that cuts the rows into the most numbers, with the least text left among them."""
    numbers = {mark: sum(row.numbers for row in head) for mark, head in heads.items()}
    scraps = {mark: sum(row.texts for row in head if row.numbers) for mark, head in heads.items()}
    best = max(numbers, key=lambda mark: (numbers[mark], -scraps[mark]))
    # Spaces and commas also occur within cells, as in `1 200;0,5`: any other mark that is in every row wins.
    for mark in ";|\t":
        rows = [row for row in heads[mark] if not row.comment]
        whole = [row for row in rows if row.numbers and len(row.cells) > 1]
        if 2 * len(whole) > len(rows) and (mark != "\t" or all(row.width > 1 for row in whole)) and best != ",":
            return mark
    # Under a lone header, `0,5` is one number.
    lone = any(row.width == 1 and request.recognised(row.cells) == len(request.wanted) for row in heads[","])
    return ";" if lone and numbers[";"] else best


def spaced_headers(line: str, width: int) -> list[str]:
    """Headers between spaces may hold spaces themselves, as `u (m/s) @ t=0` does."""
    line = line[comment.end() :] if (comment := COMMENT.match(line)) else line
    aligned = [header.strip('"') for header in re.split(r"\s{2,}|\t", line.strip())]
    return aligned if len(aligned) == width else [quoted or bare for quoted, bare in SPACED_HEADER.findall(line)]


def parse(lines: Sequence[str], first: int, delimiter: str, decimal: str, width: int, file: str) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            io.BytesIO("\n".join(lines).encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            names=range(width),
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as fault:
        if long := re.search(r"in line (\d+), saw (\d+)", str(fault)):
            raise BadInput(
                f"{file}, row {first + int(long[1]) - 1} has {long[2]} cells, more than the rows above it. "
                "Give every row the same columns."
            ) from None
        row = f", row {first + int(start[1])}" if (start := re.search(r"at row (\d+)", str(fault))) else ""
        raise BadInput(f"{file}{row} cannot be split into cells. Close or remove any unmatched quote.") from None
    return cells.set_axis(cells.index + first)


def check_gaps(cells: pd.DataFrame, lines: Sequence[str], width: int, file: str) -> None:
    """Between spaces, an empty cell would let its neighbours slip into the wrong columns."""
    for row in cells.index[cells[width - 1].isna()]:
        if (count := len(lines[row - 1].split())) < width:
            raise BadInput(
                f"{file}, row {row} has {count} of the table's {width} columns, and spaces do not show which are "
                "empty. Write NaN for a missing value, and put quotes round a header of several words."
            )


def check_overflow(cells: pd.DataFrame, width: int, file: str) -> None:
    """A space or a comma within a number would cut it in two."""
    extra = cells.iloc[:, width:].notna().any(axis=1)
    if extra.any():
        raise BadInput(
            f"{file}, row {extra.idxmax()} has more cells than the table's {width} columns. Give each column a header; "
            "if the numbers have decimal commas or thousands separators, put semicolons between the columns."
        )
