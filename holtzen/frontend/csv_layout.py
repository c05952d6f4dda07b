"""Finding the table in a CSV file: its delimiter, its header and its rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from holtzen.ir.errors import InputError, Source, Span

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
_DELIMITERS = "\t;,"
_SAMPLED_ROWS = 200
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]

    @property
    def width(self) -> int:
        """The number of cells, up to the last that is filled."""
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)

    @property
    def has_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))

    @property
    def is_all_numbers(self) -> bool:
        return all(_NUMBER.fullmatch(cell) for cell in self.cells if cell)

    @property
    def is_remark(self) -> bool:
        return "".join(self.cells[:1]).startswith(("# ", "##", "sep=", "```")) or self.cells == ("#",)


class Table:
    """Every row has a cell for each name in the header."""

    def __init__(self, source: Source) -> None:
        self.source = source
        # The blank line at the end makes any quote that is left open run over a line break.
        self._lines = io.StringIO(f"{source.text}\n\n").readlines()
        self.delimiter = max(_DELIMITERS, key=self._fit)
        rows = list(self._read(self.delimiter))
        self.header = self._checked_header(_find_header(rows[:_SAMPLED_ROWS]))
        below = rows[rows.index(self.header) + 1 :]
        self.rows = self._with_gaps(below) if self.header.width == 1 else self._records(below)
        self._require_even_rows()

    def span(self, row: Row, place: int) -> Span:
        line, start = self._lines[row.line - 1], 0
        for cell in row.cells[:place]:
            start = line.find(self.delimiter, max(line.find(cell, start), start) + len(cell)) + 1
        return Span(
            self.source, row.line, max(line.find("".join(row.cells[place : place + 1]), start), start) + 1
        )

    def _read(self, delimiter: str) -> Iterator[Row]:
        reader, line = csv.reader(self._lines, delimiter=delimiter, skipinitialspace=True), 1
        try:
            for cells in reader:
                if reader.line_num > line:
                    # Strictness catches a stray quote, but elsewhere it would refuse a space after a cell.
                    lines = self._lines[line - 1 : reader.line_num]
                    next(csv.reader(lines, reader.dialect, strict=True))
                yield Row(line, tuple(map(str.strip, cells)))
                line = reader.line_num + 1
        except csv.Error:
            span = Span(self.source, line, self._lines[line - 1].find('"') + 1 or 1)
            advice = 'Close the quote, and write a quote inside a cell as "".'
            raise InputError("a cell in this row does not end", span, advice) from None

    def _fit(self, delimiter: str) -> int:
        """How many of the first rows the delimiter splits as it splits the header."""
        try:
            rows = list(islice(self._read(delimiter), _SAMPLED_ROWS))
        except InputError:
            return int(delimiter in self._lines[0]) or -1
        header = _find_header(rows)
        if header is None or len(header.cells) == 1:
            return 0
        return sum(len(row.cells) == len(header.cells) or row.width == header.width for row in rows)

    def _checked_header(self, header: Row | None) -> Row:
        if header is None or header.is_all_numbers:
            span = Span(self.source, header.line if header else 1, 1)
            raise InputError("expected a header row that names the columns", span, "Add one, such as: x,y")
        for place, name in enumerate(header.cells):
            if name and name in header.cells[:place]:
                raise InputError(f"two columns are named {name!r}", self.span(header, place), "Rename one.")
        return header

    def _records(self, rows: list[Row]) -> list[Row]:
        width = self.header.width
        return [row for row in rows if any(row.cells) and not (len(row.cells) < width and row.is_remark)]

    def _with_gaps(self, rows: list[Row]) -> list[Row]:
        """In a single column a blank line is an empty cell, except at the end of the file."""
        while rows and not any(rows[-1].cells) and '""' not in self._lines[rows[-1].line - 1]:
            rows.pop()
        if len(rows) > 4 and all(bool(row.cells) == bool(at % 2) for at, row in enumerate(rows)):
            advice = 'Delete the blank lines, or write "" for each value that is missing.'
            raise InputError("every other line is blank", self.span(rows[0], 0), advice)
        return [row if row.cells else Row(row.line, ("",)) for row in rows]

    def _require_even_rows(self) -> None:
        width = self.header.width
        for row in self.rows:
            if len(row.cells) < width:
                place, advice = 0, f"Keep the {self.delimiter!r} of each empty cell, and delete any notes."
            elif any(row.cells[width:]):
                place, advice = width, f"Name every column, and quote any cell that holds {self.delimiter!r}."
            else:
                continue
            cause = f"the header has {width} columns, but this row has {len(row.cells)}"
            raise InputError(cause, self.span(row, place), advice)


def _find_header(rows: Sequence[Row]) -> Row | None:
    """The first row as wide as the table. What stands above it is a title."""
    filled = _below_title([row for row in rows if any(row.cells)])
    widths = sorted(row.width for row in filled[len(filled) // 2 :])
    for place, row in enumerate(filled):
        if row.width >= widths[(len(widths) - 1) // 2] and not row.is_remark:
            return filled[place - 1] if place and _is_data_under(filled[place - 1], row) else row
    return None


def _is_data_under(above: Row, row: Row) -> bool:
    """Whether the first wide row is data, under a header that is too short or looks like a remark."""
    return row.is_all_numbers or (row.has_numbers and above.width > 1 and above.line + 1 == row.line)


def _below_title(filled: list[Row]) -> list[Row]:
    """A title may be as wide as the table, if a blank line parts it from names that stand over numbers."""
    for place, (above, row) in enumerate(pairwise(filled[:-1]), 1):
        if above.has_numbers or row.has_numbers:
            break
        below = filled[place + 1]
        headed = [name for name, cell in zip(row.cells, below.cells, strict=False) if _NUMBER.fullmatch(cell)]
        if above.line + 1 < row.line and headed and not any(name.lower() in MISSING for name in headed):
            return filled[place:]
    return filled
