"""Where the data is, and what its columns mean."""

import datetime
from typing import Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from forecaster.settings.section import Location, Names, Section

Kind = Literal["daily", "hourly", "visits", "covariates"]
DateOrder = Literal["day-first", "month-first"]


class Source(Section):
    name: str
    kind: Kind
    path: Location | None = None
    sheets: Names = ()
    query: str | None = None
    url_variable: str = "FORECASTER_DATABASE_URL"
    overlap_days: int = Field(7, ge=0, le=3650)
    time: Names = Field(min_length=1, max_length=5)
    departure: Names = Field((), max_length=5)
    date_order: DateOrder | None = None
    stamps: Literal["as-written", "local", "utc"] = "as-written"
    hour_ending: bool = False
    id: str | None = None
    count: str | None = None
    add_repeats: bool = False
    across: Names = Field((), max_length=2)
    total: str | None = None
    ignore: Names = ()
    columns: dict[str, str] = {}
    fixed: dict[str, str] = {}
    covariates: Names = ()
    known_ahead: Names = ()
    keep: dict[str, Names] = {}
    drop: dict[str, Names] = {}

    @property
    def all_covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.known_ahead)))

    @property
    def headers(self) -> tuple[str, ...]:
        """The columns that have a use, other than counts."""
        return (*self.time, *self.columns.values(), *self.all_covariates, *self.keep, *self.drop)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        has_counts = bool(self.count or self.across)
        faults = {
            "give either `path` or `query`": (self.path is None) == (self.query is None),
            "give either `count` or `across`": self.count and self.across,
            "hourly counts need `count`, the column that holds them": self.kind == "hourly"
            and not has_counts,
            f"a source of {self.kind} has no `count` or `across`": self.kind
            in ("visits", "covariates")
            and has_counts,
            "`id` is for sources with a row per visit": self.id
            and (has_counts or self.kind == "covariates"),
            '`departure` is for kind = "visits"': self.departure and self.kind != "visits",
            '`known_ahead` is for kind = "covariates"': self.known_ahead
            and self.kind != "covariates",
            "name its columns under `covariates` or `known_ahead`": self.kind == "covariates"
            and not self.all_covariates,
            'across = "hour" stands alone, with kind = "hourly"': "hour" in self.across
            and (self.kind != "hourly" or len(self.across) > 1),
        }
        for message, is_wrong in faults.items():
            if is_wrong:
                raise ValueError(message)
        return self


class Merger(Section):
    sites: Names = Field(min_length=2)
    into: str
    date: datetime.date
