"""Rows that are left out, and the report of reading a file."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import wide
from forecaster.ingest.table import ROW, Table

# A file is refused whole once more than this share of its rows, and more than a few, are faulty.
MAX_FAULTY_SHARE = 0.05
FEW_ROWS = 3


@dataclass
class FileReport:
    """`by_site` counts the rows set aside, by the site's name and then the reason."""

    file: str
    rows: int = 0
    rows_set_aside: int = 0
    changes: dict[str, int] = field(default_factory=dict)
    set_aside: list[str] = field(default_factory=list)
    by_site: dict[str, dict[str, int]] = field(default_factory=dict)

    def __str__(self) -> str:
        changes = ", ".join(f"{count:,} {kind}" for kind, count in self.changes.items())
        lines = [f"{self.file}: read {self.rows:,} rows; {changes}"]
        return "\n".join(lines + [f"  set aside {problem}" for problem in self.set_aside])


@dataclass
class Sieve:
    """Takes rows out of a file, and notes why. It quotes no cell, as one could name a patient."""

    table: Table
    report: FileReport
    site: str
    faulty: int = 0
    faulty_rows: int = 0

    def remove(
        self, rows: pl.DataFrame, test: pl.Expr, column: str, reason: str, fault: bool = True
    ) -> pl.DataFrame:
        """The rows that do not meet `test`. Only a `fault` counts toward refusing the file."""
        hit = rows.select(test.fill_null(False)).to_series()
        if not hit.any():
            return rows
        removed = rows.filter(hit)
        if column == wide.COUNT and wide.HEADER in removed:
            column = "', '".join(removed[wide.HEADER].unique(maintain_order=True).head(3))
        numbers = removed["row"].unique().sort()
        shown = ", ".join(self.table.locate(row) for row in numbers.head(5))
        more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        place = f"row{'s' * (len(numbers) > 1)} {shown}{more}" + (
            f", column '{column}'" if column else ""
        )
        self.report.set_aside.append(f"{place}: {reason}")
        self.report.rows_set_aside += len(numbers)
        self.faulty += fault * len(removed)
        self.faulty_rows += fault * len(numbers)
        rows = rows.filter(~hit)
        # Only names that sound rows also have are known to be sites, and not misplaced cells.
        sites = set(rows[self.site].drop_nulls().unique())
        for site, count in Counter(name for name in removed[self.site] if name in sites).items():
            self.report.by_site.setdefault(site, {})[reason] = count
        return rows

    def check(self, left: pl.DataFrame) -> None:
        total, rows = len(self.table), self.table.cells[ROW].n_unique()
        if left.is_empty() or (
            self.faulty > MAX_FAULTY_SHARE * total and self.faulty_rows > FEW_ROWS
        ):
            raise InputError(
                f"{self.table.name}: {self.faulty_rows if len(left) else rows:,} of {rows:,} rows"
                " cannot be used, so none was read.\n"
                + "".join(f"  {problem}\n" for problem in self.report.set_aside)
                + "Correct those rows, or the source in the settings."
            )
