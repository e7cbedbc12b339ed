"""Work out what shape a table has and what its columns are, for `init`."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError
from forecaster.ingest import numbers, times, vocabulary, wide
from forecaster.ingest.names import TOTAL
from forecaster.ingest.table import FILE, SHEET, UNDER, Table
from forecaster.settings import DateOrder, Kind

LEVELS = ("region", "site")
CATEGORIES = ("triage", "unit")
ROLES = ("time", "departure", "count", "id", *LEVELS, *CATEGORIES)
_SAMPLE_ROWS = 100_000
_MONTH = r"(?i)^(\d{4}[-/m]\d\d?|\d\d?/\d{4}|[a-z]{3,9}[ -]\d{2,4})$"
_NEEDED = "A forecast needs arrivals: a count for each day or hour, or a row for each visit."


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


def detect(table: Table, hints: Hints) -> dict[str, Any]:
    """A source's settings, less its name and path, and with any `aliases` for its categories."""
    step = -(-len(table) // _SAMPLE_ROWS)
    return _Reader(table, replace(table, cells=table.cells.gather_every(step)), hints).source()


@dataclass
class _Reader:
    whole: Table
    table: Table
    hints: Hints

    def source(self) -> dict[str, Any]:
        time, wall = self._time
        columns = {key: named[0] for key in LEVELS + CATEGORIES if (named := self._named(key))}
        found: dict[str, Any] = {"time": time, "columns": columns}
        found["date_order"] = times.proven_order(
            self.whole.column(time[0]).head(_SAMPLE_ROWS), self.table.name
        )
        if FILE in self.hints.columns.get("site", ()):
            columns["site"] = FILE
        has_clock = wall.dt.time().n_unique() > 2
        used = {*time, *columns.values(), *self._named("id")[:1]}
        rest = [header for header in self.whole.headers if header not in used]
        if "site" not in columns and self._sheets_are_sites(wall):
            columns["site"] = SHEET
        if (
            wall.n_unique() == 1
            and len(wall) > 1
            and not set(self._named("count")) & set(rest)
            and not self.hints.kind
        ):
            raise InputError(
                f"{self.table.name} is a snapshot of one moment, with no arrivals. {_NEEDED}"
            )
        if self.hints.kind == "covariates":
            return found | {"kind": "covariates", "covariates": self._numeric(rest)}
        if self._is_visit_log(wall, columns, rest):
            found |= {
                "kind": "visits" if has_clock else "daily",
                "id": next(iter(self._named("id")), None),
            }
            return found | {"departure": self._departure(time) if has_clock else []}

        found |= {"kind": "hourly" if has_clock else "daily"} | self._counts(rest, columns)
        if (
            "count" in found
            and "site" not in columns
            and (site := self._unnamed_site(wall, columns, rest))
        ):
            columns["site"] = site
        hours = numbers.counts(self.whole.text(time[-1])) if len(time) in (2, 4) else pl.Series([0])
        return found | ({"hour_ending": True} if (hours.min(), hours.max()) == (1, 24) else {})

    def _named(self, role: str) -> list[str]:
        given = [header for header in self.hints.columns.get(role, []) if self.table.has(header)]
        taken = {fold(header) for headers in self.hints.columns.values() for header in headers}
        free = [header for header in self.table.headers if fold(header) not in taken]
        spelt = {fold(header): header for header in self.table.headers}
        return [spelt[fold(header)] for header in given] or vocabulary.named(free, role)

    def _wall(self, headers: list[str], order: DateOrder | None) -> pl.Series:
        text = times.join_columns([self.whole.column(header) for header in headers])
        return times.parse(text, order, f"{self.table.name}, column {headers[0]!r}")["wall"]

    def _is_time(self, headers: list[str]) -> bool:
        text = times.join_columns([self.table.text(h) for h in headers]).drop_nulls().head(500)
        try:
            return 2 * times.parse(text, "day-first", "")["wall"].count() > text.count()
        except InputError:  # Dates in both orders are dates all the same.
            return True

    @cached_property
    def _time(self) -> tuple[list[str], pl.Series]:
        named = self._named("time")
        parts = [self._named(part)[:1] for part in ("year", "month", "day", "hour", "minute")]
        options = [named] if "time" in self.hints.columns and named else []
        options += [[header] for header in named]
        options += [[header for part in parts for header in part]] if all(parts[:3]) else []
        time = next((headers for headers in options if self._is_time(headers)), None)
        if time is None:
            departures = self._named("departure")
            others = [h for h in self.table.headers if h not in departures and self._is_time([h])]
            others = [
                h for h in others if h not in self._numeric(others) or h == self.table.headers[0]
            ]
            if len(others) != 1:
                raise self._no_time(others)
            time = others
        time = self._with_clock(time, named + parts[3])
        return time, self._wall(time, self.hints.date_order)

    def _with_clock(self, time: list[str], clocks: list[str]) -> list[str]:
        """A column of dates alone, with the column of times of day that goes with it."""
        if len(time) > 1 or self._wall(time, self.hints.date_order).dt.time().n_unique() > 2:
            return time
        pairs = ([*time, clock] for clock in clocks if clock not in (*time, *self._named("day")))
        pair = next((pair for pair in pairs if self._is_time(pair)), None)
        if pair is None:
            return time
        after = self.table.headers[self.table.headers.index(pair[1]) + 1 :]
        return pair + [
            header for header in after[:1] if times.is_half_of_day(self.table.text(header))
        ]

    def _no_time(self, dated: list[str]) -> InputError:
        name = self.table.name
        if dated:
            return InputError(
                f"{name}: any of {', '.join(map(repr, dated))} could be the time of arrival."
                " Say which with --column time=NAME."
            )
        for header in self.table.headers:
            if 2 * self.table.text(header).str.contains(_MONTH).sum() > len(self.table):
                return InputError(f"{name}, column {header!r}: found monthly totals. {_NEEDED}")
        return InputError(f"{name} has no column of dates. {self.table.hint('(time)')} {_NEEDED}")

    def _departure(self, time: list[str]) -> list[str]:
        named = self._named("departure")
        if dated := [header for header in named if self._is_time([header])]:
            found = self._with_clock(dated[:1], named)
            return (
                found if self._wall(found, self.hints.date_order).dt.time().n_unique() > 2 else []
            )
        pairs = ([time[0], clock] for clock in named if len(time) == 2)
        return next(
            (
                p
                for p in pairs
                if self._is_time(p) and self.table.text(p[1]).str.contains(":").any()
            ),
            [],
        )

    def _sheets_are_sites(self, wall: pl.Series) -> bool:
        """Sheets for different periods are one site; sheets for the same days are several."""
        if len(self.whole.sheets) < 2:
            return False
        days = pl.DataFrame({"day": wall.dt.date(), "sheet": self.whole.column(SHEET)}).unique()
        return 2 * days["day"].is_duplicated().sum() > len(days)

    def _rows_per_time(self, wall: pl.Series, headers: list[str]) -> pl.Series:
        cells = [self.whole.column(header).alias(str(i)) for i, header in enumerate(headers)]
        return pl.DataFrame([wall, *cells]).drop_nulls("wall").group_by(pl.all()).len()["len"]

    def _is_visit_log(self, wall: pl.Series, columns: dict[str, str], rest: list[str]) -> bool:
        if self.hints.kind or ("count" in self.hints.columns and self._named("count")):
            return self.hints.kind == "visits"
        if self._named("id") or any(
            self._is_time([h]) and h not in self._numeric([h]) for h in self._named("departure")
        ):
            return True
        if set(self._named("count")) & set(rest):
            return False
        if (wall.dt.minute() % 15 != 0).sum() > len(wall) / 3 and wall.dt.minute().n_unique() > 1:
            return True
        if not self._whole(rest):
            repeats = self._rows_per_time(wall, [*columns.values()]).max() != 1
            return repeats or not self._numeric(rest)
        if (self._rows_per_time(wall, [*columns.values()]) > 1).sum() > wall.n_unique() / 10:
            raise InputError(
                f"{self.table.name} has several rows for the same time and place. If each row is a"
                " visit, pass --kind visits. If they are counts, pass --column count=NAME."
            )
        return False

    def _numeric(self, headers: list[str]) -> list[str]:
        texts = {header: self.table.text(header) for header in headers}
        return [
            h
            for h, text in texts.items()
            if 2 * numbers.measurements(text).count() > (~numbers.is_blank(text)).sum()
        ]

    def _date_parts(self) -> list[str]:
        """Columns that only repeat a part of the time. A site may well be called Dia or Mes."""
        wall = self._time[1]
        parts = {
            "year": wall.dt.year(),
            "month": wall.dt.month(),
            "day": wall.dt.day(),
            "hour": wall.dt.hour(),
        }
        return [
            header
            for role, values in parts.items()
            for header in self._named(role)
            if (numbers.counts(self.whole.text(header)) == values).all()
        ]

    def _whole(self, headers: list[str]) -> list[str]:
        """Columns of whole numbers, give or take a slip, other than row numbers and dates."""
        skipped = {*self._named("index"), *self._date_parts()}
        texts = {header: self.table.text(header) for header in headers if header not in skipped}
        filled = {header: (~numbers.is_blank(text)).sum() for header, text in texts.items()}
        return [
            h
            for h, text in texts.items()
            if (numbers.counts(text) >= 0).sum() * 10 >= 9 * filled[h] and (filled[h] or UNDER in h)
        ]

    def _counts(self, rest: list[str], columns: dict[str, str]) -> dict[str, Any]:
        """The column of counts, or the columns that they are spread across."""
        whole, named = (
            self._whole(rest),
            [header for header in self._named("count") if header in rest],
        )
        hours = [header for header in rest if wide.hour_of(header) is not None]
        lower = {header: header.rpartition(UNDER)[2] for header in rest}
        triage = {
            name: level for name in lower.values() if (level := vocabulary.triage_level(name))
        }
        if "count" not in self.hints.columns or not named:
            if len(hours) >= 8:
                ending = {wide.hour_of(header) for header in hours} == set(range(1, 25))
                ignore = [header for header in rest if header not in hours]
                return {
                    "kind": "hourly",
                    "across": ["hour"],
                    "ignore": ignore,
                    "hour_ending": ending,
                }
            if len(triage) >= 2 and not set(CATEGORIES) & set(columns):
                return self._across_triage(lower, triage)
            total = self._total(whole)
            if (
                len(whole) > 1
                and "site" not in columns
                and (total or not named or self.hints.across_sites)
            ):
                sites = [header for header in whole if header != total]
                doubtful = [*self._named("measure"), *self._named("occupancy"), *named]
                if self.hints.across_sites:
                    sites = [header for header in sites if header not in doubtful]
                if not set(sites) & set(doubtful) and not any(UNDER in header for header in sites):
                    unused = [
                        h
                        for h in rest
                        if h not in sites
                        and (self.table.text(h).count() or h.startswith("column "))
                    ]
                    return {"across": ["site"], "ignore": unused}
        count = self._count(named, whole)
        others = self._numeric([h for h in rest if h != count and h not in self._named("index")])
        return {"count": count, "covariates": others}

    def _count(self, named: list[str], whole: list[str]) -> str:
        occupancy = self._named("occupancy")
        likely = named or [h for h in whole if h not in (*occupancy, *self._named("measure"))]
        if len(likely) == 1 or (named and len(set(named) & set(whole)) <= 1):
            return next((header for header in likely if header in whole), likely[0])
        if likely:
            raise InputError(
                f"{self.table.name}: any of {', '.join(map(repr, likely[:10]))} could be the"
                " count of arrivals. Say which with --column count=NAME; or pass --across-sites if"
                " each is a site's."
            )
        found = f"occupancy in {occupancy[0]!r}" if occupancy else "no column of counts"
        raise InputError(
            f"{self.table.name} has dates and {found}, but no arrivals. {_NEEDED} Name a column of"
            " arrivals with --column count=NAME, or pass --kind covariates."
        )

    def _across_triage(self, lower: dict[str, str], triage: dict[str, str]) -> dict[str, Any]:
        others = [name for name in dict.fromkeys(lower.values()) if name not in triage]
        totals = [n for n in others if fold(n) == "m1" or re.match(TOTAL, vocabulary.words(n))]
        total = next(iter(totals + vocabulary.named(others, "count")), None)
        two_rows = any(UNDER in header for header in lower)
        others = [name for name in others if name != total]
        covariates = (
            [] if two_rows else self._numeric([h for h in others if h not in self._named("index")])
        )
        return {
            "across": ["site", "triage"] if two_rows else ["triage"],
            "total": total,
            "covariates": covariates,
            "ignore": [name for name in others if name not in covariates],
            "aliases": {name: level for name, level in triage.items() if fold(name) != level},
        }

    def _total(self, whole: list[str]) -> str | None:
        """The column that is the sum of the others."""
        counts = {header: numbers.counts(self.table.text(header)).fill_null(0) for header in whole}
        if len(whole) > 2:
            everything = pl.select(pl.sum_horizontal(counts.values())).to_series()
            for header, values in counts.items():
                if ((2 * values - everything).abs() <= 0.02 * values).sum() > 0.9 * len(values):
                    return header
        return next((header for header in whole if re.match(TOTAL, fold(header))), None)

    def _unnamed_site(
        self, wall: pl.Series, columns: dict[str, str], rest: list[str]
    ) -> str | None:
        """The one text column without which rows would repeat."""
        known = [*columns.values()]
        if (
            self.hints.add_repeats
            or (self._rows_per_time(wall, known) > 1).sum() < wall.n_unique() / 2
        ):
            return None
        texts = [header for header in rest if header not in self._numeric(rest)]
        found = [
            h for h in texts if (self._rows_per_time(wall, [*known, h]) > 1).sum() < len(wall) / 100
        ]
        return found[0] if len(found) == 1 else None
