"""Questions about a table's columns, asked with whatever the user has said of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError
from forecaster.ingest import numbers, times
from forecaster.ingest.detect import vocabulary
from forecaster.ingest.table import UNDER, Table
from forecaster.settings.sources import DateOrder, Kind

LEVELS = ("region", "site")
CATEGORIES = ("triage", "unit")
ROLES = ("time", "departure", "count", "id", *LEVELS, *CATEGORIES)
NEEDED = "A forecast needs arrivals: a count for each day or hour, or a row for each visit."
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Hints:
    """What the user told `init`. `columns` gives the headers for a role."""

    columns: dict[str, list[str]] = field(default_factory=dict)
    kind: Kind | None = None
    sheets: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    add_repeats: bool = False
    across_sites: bool = False
    site: str | None = None


@dataclass(frozen=True)
class Probe:
    table: Table
    hints: Hints

    @cached_property
    def sampled(self) -> pl.Series:
        """The positions of the rows in `sample`."""
        return pl.int_range(0, len(self.table), -(-len(self.table) // _SAMPLE_ROWS), eager=True)

    @cached_property
    def sample(self) -> Table:
        return replace(self.table, cells=self.table.cells[self.sampled])

    def given(self, role: str) -> list[str]:
        """The headers of this table that the user gave this role."""
        spelt = {fold(header): header for header in self.table.headers}
        return [spelt[fold(h)] for h in self.hints.columns.get(role, []) if fold(h) in spelt]

    def named(self, *roles: str) -> list[str]:
        """The headers that were given each role, or else that usually have it; best first."""
        taken = {header for role in self.hints.columns for header in self.given(role)}
        free = [header for header in self.table.headers if header not in taken]
        return [h for role in roles for h in self.given(role) or vocabulary.named(free, role)]

    def wall(self, headers: list[str]) -> pl.Series:
        """Every row's time, as written."""
        text = times.join_columns([self.table.column(header) for header in headers])
        where = f"{self.table.name}, column {headers[0]!r}"
        return times.parse(text, self.hints.date_order, where)["wall"]

    def is_time(self, headers: list[str]) -> bool:
        text = times.join_columns([self.sample.text(h) for h in headers]).drop_nulls().head(500)
        try:
            return 2 * times.parse(text, "day-first", "")["wall"].count() > text.count()
        except InputError:  # Dates in both orders are dates all the same.
            return True

    def is_numeric(self, header: str) -> bool:
        text = self.sample.text(header)
        return 2 * numbers.measurements(text).count() > (~numbers.is_blank(text)).sum()

    def is_whole(self, header: str) -> bool:
        """Whether it could be counts, give or take a slip."""
        text = self.sample.text(header)
        filled = int((~numbers.is_blank(text)).sum())
        return int((numbers.counts(text) >= 0).sum()) >= 0.9 * filled and (
            filled > 0 or UNDER in header
        )

    def repeats(self, wall: pl.Series, headers: list[str]) -> int:
        """How many combinations of a time and these columns have more than one row."""
        cells = [self.table.column(header).alias(str(i)) for i, header in enumerate(headers)]
        sizes = pl.DataFrame([wall, *cells]).drop_nulls("wall").group_by(pl.all()).len()["len"]
        return int((sizes > 1).sum())


def has_clock(wall: pl.Series) -> bool:
    """Dates may come with a midnight, in summer and in winter time."""
    return wall.drop_nulls().unique().dt.time().n_unique() > 2
