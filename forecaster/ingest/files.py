"""A file as a table of text."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion

ROW = "\trow"  # No header can be this, as headers are stripped.
_HEAD_LINES = 200
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Table:
    """`cells` are text, null where blank. Its column ROW has the row numbers that a user sees."""

    name: str
    cells: pl.DataFrame

    @property
    def headers(self) -> list[str]:
        return [header for header in self.cells.columns if header != ROW]

    def column(self, header: str) -> pl.Series:
        found = [name for name in self.headers if fold(name) == fold(header)]
        if not found:
            raise InputError(
                f"{self.name} has no column {header!r}. {suggestion(header, self.headers)}"
                " Correct the file, or the source in the settings."
            )
        return self.cells[found[0]]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def read_table(content: bytes, name: str) -> Table:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    text = io.StringIO(str(decoded), newline=None).read()
    head = text[:100_000].split("\n")[:_HEAD_LINES]
    try:
        sample = "\n".join(line for line in head if line.strip())
        separator = csv.Sniffer().sniff(sample, ",;\t|").delimiter
        width = max(map(len, csv.reader(head, delimiter=separator)))
        grid = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema={str(column): pl.String for column in range(width)},
        )
    except (csv.Error, pl.exceptions.PolarsError):
        raise InputError(
            f"{name} is not a table of columns. Save it as CSV, with a header row and the same"
            " number of cells in every row."
        ) from None
    return _under_header(grid, name)


def _under_header(grid: pl.DataFrame, name: str) -> Table:
    stripped = pl.all().str.strip_chars()
    grid = grid.select(pl.when(stripped != "").then(stripped).name.keep())
    grid = grid.with_row_index(ROW, 1).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    if len(grid) < 2:
        raise InputError(f"{name} has no rows under its header. Export it again.")
    cells = grid.drop(ROW)
    if (
        cells.head(1)
        .select(pl.any_horizontal(pl.all().str.contains(r"^\d+[-/.]\d+[-/.]\d")))
        .item()
    ):
        raise InputError(f"{name}, row {grid[ROW][0]}: found data, not a header. Add a header row.")
    headers = [" ".join((cell or f"column {i}").split()) for i, cell in enumerate(cells.row(0), 1)]
    folded = [fold(header) for header in headers]
    if twice := [header for header in headers if folded.count(fold(header)) > 1]:
        raise InputError(f"{name} has two columns called {twice[0]!r}. Rename one.")
    return Table(name, grid.slice(1).rename(dict(zip(cells.columns, headers, strict=True))))
