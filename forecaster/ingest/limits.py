"""How much input is accepted. docs/data.md lists these for users."""

from forecaster.errors import InputError

FILE_BYTES = 2 * 2**30
WORKBOOK_BYTES = 2**30
COLUMNS = 5_000
CELLS = 250_000_000
SHEET_CELLS = 50_000_000
SERIES = 20_000
SPAN_YEARS = 25
SERIES_TIMES = 400_000_000


def check(found: float, limit: int, what: str, where: str, fix: str) -> None:
    if found > limit:
        raise InputError(f"{where} is past the limit of {limit:,} {what}. {fix}")


def check_grid(rows: int, columns: int, where: str, cells: int = CELLS) -> None:
    check(columns, COLUMNS, "columns", where, "Export only the columns that are needed.")
    check(rows * columns, cells, "cells", where, "Remove unused rows and columns, or split it.")
