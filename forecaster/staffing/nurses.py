"""Nurses needed per shift, beside those rostered."""

import numpy as np
import polars as pl

from forecaster.core.arrays import Ints
from forecaster.core.forecast import Forecast, SitePaths
from forecaster.core.history import History
from forecaster.core.ranges import percentiles
from forecaster.ingest.roster import Roster
from forecaster.settings import Settings
from forecaster.staffing.occupancy import occupancy, recent_arrivals
from forecaster.staffing.ratios import patients_per_nurse
from forecaster.staffing.shifts import dated_shifts
from forecaster.staffing.stays import stay_curves


class NursePlanner:
    """Takes each site's paths in turn, and builds the table of shifts."""

    def __init__(
        self, history: History, forecast: Forecast, settings: Settings, roster: Roster
    ) -> None:
        rules, days = settings.staffing, settings.forecast.days
        self.stays = stay_curves(history, rules.stay_hours)
        self._forecast, self._rules, self._roster = forecast, rules, roster
        self._shifts = dated_shifts(forecast, rules.shifts, days)
        self._ratios = patients_per_nurse(settings, history.hierarchy)
        self._earlier, earlier_clock = recent_arrivals(history)
        self._clock = np.append(earlier_clock, forecast.hours.clock)
        self._open = ~history.closed_hours_ahead(len(forecast.days))
        self._rows: list[dict[str, object]] = []

    def present(self, drawn: SitePaths) -> Ints:
        """One site's occupancy (its series, hours, paths)."""
        first = self._forecast.hierarchy.series_of(drawn.site).start
        return np.stack(
            [
                occupancy(
                    self._earlier[series],
                    arrivals,
                    self._clock,
                    self.stays.present[series],
                    self._forecast.generator(3, series),
                )
                for series, arrivals in enumerate(drawn.hourly, first)
            ]
        )

    def add(self, drawn: SitePaths) -> None:
        forecast, tree = self._forecast, self._forecast.hierarchy
        site, rows, is_open = (
            tree.sites[drawn.site],
            tree.series_of(drawn.site),
            self._open[drawn.site],
        )
        present = self.present(drawn)
        planning = (self._rules.percentile,)
        load = percentiles(np.tensordot(1 / self._ratios[rows], present, 1), planning)[:, 0]
        needed = (self._rules.fixed_posts + np.ceil(load - 1e-9)) * is_open
        crowd = percentiles(present.sum(axis=0), planning)[:, 0] * is_open
        means, paths = forecast.hourly[rows].sum(axis=0), drawn.hourly.sum(axis=0)
        for shift in self._shifts:
            low, high = percentiles(paths[shift.span].sum(axis=0), (10, 90))
            self._rows.append(
                dict(zip(tree.levels, site, strict=True))
                | {
                    "date": shift.date,
                    "shift": shift.name,
                    "start": shift.start,
                    "end": shift.end,
                    "role": "nurse",
                    "arrivals": means[shift.span].sum(),
                    "arrivals_p10": int(low),
                    "arrivals_p90": int(high),
                    "peak_occupancy": int(crowd[shift.span].max()),
                    "needed": int(needed[shift.span].max()),
                    "rostered": self._roster.nurses(site, shift.name, shift.date),
                    "hour_profile": "learned" if forecast.has_hours[drawn.site] else "assumed",
                    "stays": "learned" if self.stays.learned[drawn.site] else "assumed",
                }
            )

    def table(self) -> pl.DataFrame:
        time = self._forecast.hours.times.dtype
        table = pl.DataFrame(
            self._rows, schema_overrides={"rostered": pl.Int64, "start": time, "end": time}
        )
        short = (pl.col("needed") - pl.col("rostered")).clip(0).alias("short")
        return table.select(
            pl.lit(self._forecast.days.first).alias("issued"),
            pl.exclude("hour_profile", "stays"),
            short,
            "hour_profile",
            "stays",
            model=pl.lit(self._forecast.model),
        )
