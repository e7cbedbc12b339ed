"""CSV, Excel and Parquet files, gzipped or not, as tables. The content decides, not the name."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import clevercsv
import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import limits
from forecaster.ingest.table import Table, from_grid, from_sheets, from_typed

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DAMAGE = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    csv.Error,
    clevercsv.Error,
    fastexcel.FastExcelError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_SPLIT = "Split it into several files, and point the source at their folder."


def read_bytes(path: Path) -> bytes:
    try:
        limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes", str(path), _SPLIT)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def read_table(
    path: Path,
    sheets: tuple[str, ...] = (),
    content: bytes | None = None,
    may_be_empty: bool = False,
) -> Table:
    content, name = read_bytes(path) if content is None else content, str(path)
    try:
        if content.startswith(b"\x1f\x8b"):
            content = _unzip(content, name)
        if content.startswith(b"PAR1"):
            table = _parquet(content, name)
        elif content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = _workbook(content, name, sheets)
        elif not content:
            table = Table(name, pl.DataFrame())
        else:
            table = from_grid(_csv(content, name), name)
    except _DAMAGE:  # The libraries' messages quote cells, which could identify a patient.
        raise InputError(
            f"{name} is damaged, locked by a password, has an unclosed quote, or is not a table."
            " Export it again as CSV, Excel or Parquet."
        ) from None
    if not (len(table) or may_be_empty):
        raise InputError(f"{name} is empty, or has only a header. Export it again.")
    return replace(table, stem=path.name.partition(".")[0])


def _unzip(content: bytes, name: str) -> bytes:
    with gzip.open(io.BytesIO(content)) as stream:  # Seeking measures it without holding it.
        size = stream.seek(limits.FILE_BYTES + 1)
    limits.check(size, limits.FILE_BYTES, "bytes once unpacked", name, _SPLIT)
    return gzip.decompress(content)


def _csv(content: bytes, name: str) -> pl.DataFrame:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    text = decoded.output()
    head = text[:1_000_000].decode("utf-8-sig", "ignore")
    lines = re.split(r"\r\n?|\n", head)[:100]
    sample = "\n".join(line[:2000] for line in lines[:40] if line.strip())
    dialect = clevercsv.Sniffer().sniff(sample, list(",;\t|")) if sample else None
    separator = (dialect and dialect.delimiter) or "\t"  # A single column has none.
    width = max(line.count(separator) for line in lines) + 1
    end = "\n" if "\n" in head else "\r"
    limits.check_grid(text.count(end.encode()), width, name)
    return pl.read_csv(
        text,
        has_header=False,
        separator=separator,
        eol_char=end,
        schema={str(column): pl.String for column in range(width + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        raise_if_empty=False,
    )


def _parquet(content: bytes, name: str) -> Table:
    scan = pl.scan_parquet(content)
    limits.check_grid(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), name)
    return from_typed(scan.collect(), name)


def _workbook(content: bytes, name: str, wanted: tuple[str, ...]) -> Table:
    if content.startswith(b"PK"):
        _check_workbook_size(content, name)
    book = fastexcel.read_excel(content)
    by_name = {fold(sheet): sheet for sheet in book.sheet_names}
    for sheet in wanted:
        if fold(sheet) not in by_name:
            raise InputError(
                f"{name} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}"
            )
    tables = {}
    for sheet in [by_name[fold(sheet)] for sheet in wanted] or book.sheet_names:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
        if loaded.height and (wanted or loaded.visible == "visible"):
            limits.check_grid(loaded.height, loaded.width, name)
            with suppress(
                *(() if wanted or len(by_name) == 1 else (InputError,))
            ):  # Notes, covers.
                tables[sheet] = from_grid(loaded.to_polars(), name)
    if not tables:
        raise InputError(f"{name} has no sheet with a header and rows under it.")
    return from_sheets(tables, name)


def _check_workbook_size(content: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        size = sum(part.file_size for part in book.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once unpacked", name, "Save it as CSV.")
        for part in book.namelist():
            with book.open(part) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3}\d+)"', stream.read(4096))
            if corner:
                row, column = xl_cell_to_rowcol(corner[1].decode())
                limits.check_grid(row + 1, column + 1, name, limits.SHEET_CELLS)
