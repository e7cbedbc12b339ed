"""A table as a user sees it: headers, cells and row numbers, found under any title."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion

# No header can be one of these, as headers are stripped.
ROW, OVERFLOWS = "\trow", "\toverflows"
# Columns that every table can be asked for.
SHEET, FILE = "(sheet)", "(file)"
# Joins the two parts of a header that spans two rows.
UNDER = " > "
_HEAD_ROWS = 60
_SHEET_ROWS = 10_000_000
_DATE = re.compile(
    r"(\w+,? )?(\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}|\d\d? [a-z]{3,9} \d{4}|[a-z]{3,9} \d\d?, \d{4})"
    r"([T ,].{0,24})?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """`cells` are text, dates or times. ROW is for `locate`; OVERFLOWS marks rows too wide."""

    name: str
    cells: pl.DataFrame
    sheets: tuple[str, ...] = ()
    stem: str = ""

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def headers(self) -> list[str]:
        return [header for header in self.cells.columns if header not in (ROW, OVERFLOWS)]

    def hint(self, header: str) -> str:
        """The nearest header, or all; but none if they may be a patient's row, not headers."""
        if any(re.search(r"\d{5}|\d\d:\d\d|\d[-/.]\w+[-/.]\d", name) for name in self.headers):
            return "Its first row may be data, and not a header."
        return suggestion(header, self.headers)

    def has(self, header: str) -> bool:
        return fold(header) in map(fold, self.headers)

    def column(self, header: str) -> pl.Series:
        """The cells as they are."""
        if header == SHEET and self.sheets:
            return pl.Series(self.sheets).gather(self.cells[ROW] // _SHEET_ROWS)
        if header == FILE:
            return pl.repeat(self.stem, len(self), eager=True)
        found = [name for name in self.headers if fold(name) == fold(header)]
        if not found:
            raise InputError(
                f"{self.name} has no column {header!r}. {self.hint(header)}"
                " Correct the file, or the settings."
            )
        return self.cells[found[0]]

    def text(self, header: str) -> pl.Series:
        """Stripped, and null where blank."""
        return self.column(header).cast(pl.String).str.strip_chars().replace("", None)

    def optional(self, header: str) -> pl.Series:
        return (
            self.text(header) if self.has(header) else pl.Series(dtype=pl.String).clear(len(self))
        )

    def locate(self, row: int) -> str:
        """A value of ROW as the number that an editor or spreadsheet shows."""
        sheet, number = divmod(row, _SHEET_ROWS)
        return f"{number} of sheet {self.sheets[sheet]!r}" if len(self.sheets) > 1 else str(row)

    def places(self) -> list[str]:
        """For each row, where a message should say that it is."""
        return [f"{self.name}, row {self.locate(row)}" for row in self.cells[ROW]]


def from_typed(frame: pl.DataFrame, name: str) -> Table:
    """A table that came with names and types. Numbers become the text that a CSV would hold."""
    frame = frame.select(
        pl.exclude(pl.List, pl.Array, pl.Struct, pl.Binary, pl.Object, pl.Duration)
    )
    frame = frame.with_columns(
        pl.selectors.float().fill_nan(None).cast(pl.String).str.strip_suffix(".0"),
        (~pl.selectors.float() & ~pl.selectors.datetime()).cast(pl.String),
    )
    frame.columns = _distinct([" ".join(header.split()) for header in frame.columns], name)
    return Table(name, frame.with_row_index(ROW, 1).with_columns(pl.lit(False).alias(OVERFLOWS)))


def from_grid(grid: pl.DataFrame, name: str) -> Table:
    """Find the header in a grid of text, and keep the rows under it that are not blank."""
    numbered = grid.with_row_index(ROW, 1)
    first, others = pl.nth(1), pl.exclude(ROW)
    numbered = numbered.filter(pl.any_horizontal(others.is_not_null()))
    spaces = numbered.filter(first.str.len_bytes().fill_null(0) < 4).filter(
        pl.all_horizontal(others.fill_null("").str.strip_chars() == "")
    )
    if len(spaces):
        numbered = numbered.filter(~pl.col(ROW).is_in(spaces[ROW].implode()))
    head = [
        [" ".join((c or "").split()) for c in row]
        for row in numbered.drop(ROW).head(_HEAD_ROWS).rows()
    ]
    at = _header_row(head, name)
    body = numbered.slice(at + 1)

    headers = head[at]
    named = [fold(header) for header in headers if header]
    if at and len(set(named)) < len(named):
        headers = _two_rows(head[at - 1], headers)
    # A column without a header is real if it is mostly filled. Otherwise, a cell in one past the
    # last header shows that a row has a stray separator.
    last = max(i for i, header in enumerate(headers) if header)
    real = [
        bool(h) or 2 * body[c].count() > len(body)
        for h, c in zip(headers, grid.columns, strict=True)
    ]
    stray = [c for i, c in enumerate(grid.columns) if i > last and not real[i]]
    kept = {c: headers[i] or f"column {i + 1}" for i, c in enumerate(grid.columns) if real[i]}
    overflows = pl.any_horizontal(
        False, *(pl.col(c).str.contains(r"\S").fill_null(False) for c in stray)
    )
    renamed = (
        pl.col(c).alias(h) for c, h in zip(kept, _distinct(list(kept.values()), name), strict=True)
    )
    return Table(name, body.select(ROW, *renamed, overflows.alias(OVERFLOWS)))


def from_sheets(tables: dict[str, Table], name: str) -> Table:
    """The largest sheet, with the others that have mostly the same headers."""
    main = {fold(header): header for header in max(tables.values(), key=len).headers}
    parts: dict[str, pl.DataFrame] = {}
    for sheet, table in tables.items():
        if 2 * len(main.keys() & set(map(fold, table.headers))) > len(main):
            cells = table.cells.rename({h: main.get(fold(h), h) for h in table.headers})
            parts[sheet] = cells.with_columns(pl.col(ROW) + _SHEET_ROWS * len(parts))
    cells = pl.concat(parts.values(), how="diagonal")
    sheet_of, content = cells[ROW] // _SHEET_ROWS, cells.drop(ROW).hash_rows()
    is_main = sheet_of == sheet_of.mode().min()
    copied = pl.DataFrame(
        {"sheet": sheet_of, "copy": content.is_in(content.filter(is_main).implode())}
    )
    if (copied.filter(~is_main).group_by("sheet").mean()["copy"] > 0.8).any():
        raise InputError(
            f"{name} has the same rows in more than one sheet. Name those to read with `sheets` in"
            f" the source (--sheet for init). They are: {', '.join(parts)}."
        )
    return Table(name, cells, tuple(parts))


def _header_row(head: list[list[str]], name: str) -> int:
    """The fullest row before the dates start; in a table without dates, the first that is wide."""
    if not head:
        raise InputError(f"{name} is empty. Export it again.")
    filled = [sum(map(bool, row)) for row in head]
    dated = [any(_DATE.fullmatch(cell) for cell in row) for row in head]
    if 2 * sum(dated) < len(head):
        at = next(i for i, count in enumerate(filled) if count > 0.6 * max(filled))
        digits = [int(cell) for cell in head[at] if cell.isascii() and cell.isdigit()]
        are_hours = len(digits) > 7 and digits == sorted(set(digits))
        is_data = dated[at] or (len(digits) > filled[at] / 2 and not are_hours)
    else:
        start = next(i for i in range(len(head)) if all(dated[i : i + 3]) or i == len(head) - 1)
        start = start if dated[start] else dated.index(True)
        wordy = [not any(cell.isdigit() for cell in row) for row in head]
        at = max(range(start), key=lambda i: (not dated[i], filled[i], wordy[i], i), default=0)
        is_data = dated[at]
    if is_data:  # Its cells must not be shown as headers: they could identify a patient.
        raise InputError(
            f"{name} starts with data, not a header. Add a row that names the columns."
        )
    return at


def _two_rows(upper: list[str], lower: list[str]) -> list[str]:
    """A merged cell in the upper row has its text only in its first column."""
    headers, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        group = above or group
        headers.append(f"{group}{UNDER}{below}" if group and below else below or above)
    return headers


def _distinct(headers: list[str], name: str) -> list[str]:
    uses = Counter(map(fold, headers))
    if twice := [header for header in headers if uses[fold(header)] > 1]:
        raise InputError(f"{name} has two columns called {twice[0]!r}. Rename one.")
    return headers
