"""Where the header and the numbers begin, among titles, comments, units and empty rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinnrun.data.cells import is_number, is_text
from pinnrun.data.request import Request
from pinnrun.errors import BadInput

HEAD_ROWS = 500


@dataclass(frozen=True)
class Row:
    """`number` counts from 1, as an editor or a spreadsheet does. A comment may be the header, but is never data."""

    number: int
    cells: Sequence[str]
    comment: bool = False

    @property
    def width(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell.strip()), default=0)

    @property
    def numbers(self) -> int:
        return 0 if self.comment else sum(map(is_number, self.cells))

    @property
    def texts(self) -> int:
        return sum(map(is_text, self.cells))


def find_layout(head: Sequence[Row], request: Request) -> tuple[Row | None, Row]:
    """The header, if there is one, and the first row of data, among the first rows that are not empty."""
    numeric = [index for index, row in enumerate(head) if row.numbers]
    if not numeric:
        raise BadInput(
            f"{request.file} has no numbers in its first {HEAD_ROWS} rows. It should hold a table, with a row for "
            "each point and tabs, semicolons, commas or spaces between the columns."
        )
    typical = head[numeric[len(numeric) // 2]]
    usual_numbers, usual_texts = typical.numbers, typical.texts

    def is_data(row: Row) -> bool:
        return row.numbers >= usual_numbers and row.texts <= usual_texts

    def is_title(row: Row) -> bool:
        return row.texts > (row.numbers if row.width >= typical.width else 0)

    # Nothing under a full row of data is a header: taking one there would drop rows.
    full = next(index for index in numeric if is_data(head[index]))
    above = [index for index in range(full) if not head[index].numbers]
    named = {index: request.recognised(head[index].cells) for index in range(full)}
    if any(named.values()):
        header = max(named, key=lambda i: (named[i], i in above, head[i].width >= typical.width, i))
    else:
        wide = [i for i in above if head[i].texts >= max(2, usual_numbers - 1) or typical.width == 1]
        if not wide:
            return None, next(head[i] for i in numeric if i == full or not is_title(head[i]))
        # Of a run of such rows, the first has the names and the others have units.
        header = wide[-1]
        while header - 1 in wide and not head[header].comment and head[header - 1].width == head[header].width:
            header -= 1
    return head[header], next(head[index] for index in numeric if index > header)
