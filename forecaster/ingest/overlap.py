"""Which rows stand, where two sources are about the same site and day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from forecaster.core.arrays import Bools, Ints
from forecaster.ingest import names
from forecaster.ingest.series import Series


@dataclass(frozen=True)
class Claim:
    """One source's rows, with their `series` and `part` as in `Series`, and each one's day."""

    series: Series
    rows: pl.DataFrame
    day: Ints

    def standing(self, later: list["Claim"]) -> pl.DataFrame:
        """The rows that no later source overrules."""
        if not later:
            return self.rows
        kept = np.ones(len(self.rows), bool)
        for other in later:
            theirs, ours = other._categories, self._categories
            both = self.series.tree.by_site(np.stack([theirs, ours, theirs & ours], 1) * 1.0) > 0
            adds = both[:, 0] & both[:, 1] & ~both[:, 2]
            kept &= adds[self._site] | ~other._covers(self)
        return self.rows.filter(kept)

    def _covers(self, rows: "Claim") -> Bools:
        """The parts of a merged site do not speak for each other, but they and the whole do."""
        shape = (self.series.parts, self.series.days)
        by_part, by_site = np.zeros(shape, bool), np.zeros(shape, bool)
        by_part[self.rows["part"].to_numpy(), self.day] = by_site[self._site, self.day] = True
        part = rows.rows["part"].to_numpy()
        return np.asarray((by_part | by_site)[part, rows.day] | by_part[rows._site, rows.day])

    @cached_property
    def _site(self) -> Ints:
        return np.asarray(self.series.tree.site_of[self.rows["series"].to_numpy()])

    @cached_property
    def _categories(self) -> Bools:
        """The series that it has, other than those of unknown category."""
        paths = self.series.tree.series
        own = np.bincount(self.rows["series"].to_numpy(), minlength=len(paths)) > 0
        return np.logical_and(own, [path[-1] != names.UNKNOWN for path in paths])
