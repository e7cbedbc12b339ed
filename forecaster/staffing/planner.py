"""The staff needed on each shift, beside those rostered."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from scipy import ndimage

from forecaster.core.arrays import Floats, Ints
from forecaster.core.forecast import Forecast
from forecaster.core.hierarchy import Node
from forecaster.core.history import History
from forecaster.core.paths import SitePaths
from forecaster.core.ranges import percentiles
from forecaster.settings import Settings
from forecaster.settings.staffing import Rules, Shift
from forecaster.staffing import erlang
from forecaster.staffing.cover import cover, on_duty
from forecaster.staffing.rules import Staff, patients_each
from forecaster.staffing.shifts import DatedShift, dated_shifts
from forecaster.staffing.stays import StayCurves

# The name of a row for hours whose need no shift can meet.
UNCOVERED = "uncovered"
Row = dict[str, Any]


class Planner:
    """Makes each site's rows of the table of shifts from its paths."""

    def __init__(
        self,
        history: History,
        forecast: Forecast,
        settings: Settings,
        staff: Staff,
        stays: StayCurves,
    ) -> None:
        self._forecast, self._settings, self._staff, self._stays = forecast, settings, staff, stays
        ahead = np.arange(len(forecast.hours)) >= forecast.start
        self._planned = ~history.closed_hours_ahead(len(forecast.days)) & ahead
        self._shifts = cache(partial(_dated, forecast))
        self._end = forecast.days.first + timedelta(settings.forecast.days)

    def rows(self, drawn: SitePaths, present: Ints) -> list[Row]:
        """`present` is its occupancy (its series, hours from the issue time, paths)."""
        forecast, tree = self._forecast, self._forecast.hierarchy
        site, planned = tree.sites[drawn.site], self._planned[drawn.site]
        rules = self._staff.rules[site]
        present = (
            np.pad(present, [(0, 0), (forecast.start, 0), (0, 0)]) if forecast.start else present
        )
        crowd = (
            percentiles(present.sum(axis=0, dtype=np.int32), (rules.percentile,))[:, 0] * planned
        )
        means = forecast.hourly[tree.series_of(drawn.site)].sum(axis=0)
        arrivals = drawn.hourly.sum(axis=0, dtype=np.int32)
        facts = dict(zip(tree.levels, site, strict=True)) | {
            "hour_profile": "learned" if forecast.has_hours[drawn.site] else "assumed",
            "stays": "learned" if self._stays.learned[drawn.site] else "assumed",
        }
        rows = []
        for role in rules.planned:
            needs = self._needs(rules, role, drawn, present) * planned[:, None]
            for shift, gap in self._gaps(site, role, needs):
                span = slice(max(shift.span.start, forecast.start), shift.span.stop)
                # A morning's run is read when last night's shift is all but over.
                is_past = shift.date < forecast.days.first and not forecast.start
                if not is_past and shift.date < self._end and span.start < span.stop:
                    low, high = percentiles(arrivals[span].sum(axis=0), (10, 90))
                    row = {
                        "date": shift.date,
                        "shift": shift.pattern.name,
                        "role": role,
                        "start": shift.start.timestamp(),
                        "end": shift.end.timestamp(),
                        "arrivals": means[span].sum(),
                        "arrivals_p10": int(low),
                        "arrivals_p90": int(high),
                        "peak_occupancy": int(crowd[span].max()),
                        "hours": span.stop - span.start,
                        "hours_open": int(planned[span].sum()),
                    }
                    rows.append(facts | row | gap)
        return sorted(rows, key=lambda row: row["start"])

    def table(self, rows: list[Row]) -> pl.DataFrame:
        forecast = self._forecast
        schema = {
            **dict.fromkeys(forecast.hierarchy.levels, pl.String),
            "date": pl.Date,
            **dict.fromkeys(("shift", "role"), pl.String),
            **dict.fromkeys(("start", "end"), pl.Float64),
            **dict.fromkeys(("hours", "hours_open"), pl.Int64),
            "arrivals": pl.Float64,
            **dict.fromkeys(("arrivals_p10", "arrivals_p90", "peak_occupancy"), pl.Int64),
            **dict.fromkeys(("needed", "rostered", "short", "hours_short"), pl.Int64),
            "chance_short": pl.Float64,
            **dict.fromkeys(("hour_profile", "stays"), pl.String),
        }
        times = (pl.col("start", "end") * 1e6).cast(pl.Int64).cast(forecast.hours.times.dtype)
        table = pl.DataFrame(rows, schema).with_columns(times, model=pl.lit(forecast.model))
        return table.select(forecast.issued(pl.Date()), pl.all())

    def _needs(self, rules: Rules, name: str, drawn: SitePaths, present: Ints) -> Ints:
        """(hours, paths): the heads that each hour would take on each path."""
        role, tree = rules.roles[name], self._forecast.hierarchy
        if role.follows == "arrivals":
            heads = erlang.servers(role, erlang.lagged(role, drawn.rates))
        else:
            each = patients_each(
                self._settings, rules, name, tree.series[tree.series_of(drawn.site)]
            )
            load = sum(count / ratio for count, ratio in zip(present, each, strict=True))
            heads = np.ceil(load - 1e-9)
        return np.asarray(role.fixed_posts + heads, np.int32)

    def _gaps(self, site: Node, role: str, needs: Ints) -> Iterator[tuple[DatedShift, Row]]:
        """Each shift's need and shortfall, then each run of hours that no shift can cover."""
        rules, roster = self._staff.rules[site], self._staff.roster
        shifts, duty = self._shifts(rules.shifts_of(role))
        need = percentiles(needs, (rules.percentile,))[:, 0].astype(int)
        rostered = [roster.heads(site, role, s.pattern.name, s.date) for s in shifts]
        most = np.array([np.inf if s.pattern.most is None else s.pattern.most for s in shifts])
        heads, costs = np.array(rostered, float), np.array([shift.cost for shift in shifts])
        found = cover(need, duty, costs, most, np.nan_to_num(heads))
        # A shift that the roster lacks is taken to be staffed as needed, for the sake of its peers.
        working = duty @ np.where(np.isnan(heads), found.needed, heads)
        lacking, uncovered = (need - working).clip(0), found.uncovered.copy()
        exceeded = needs > working[:, None]
        for shift, needed, given in zip(shifts, found.needed.tolist(), rostered, strict=True):
            gap: Row = {"needed": needed, "rostered": given}
            if given is not None:
                # Need past a shift's limit is still that shift's shortfall.
                gap["needed"] = needed = needed + int(uncovered[shift.span].max())
                uncovered[shift.span] = 0
                short = max(needed - given, 0)
                met = np.minimum(lacking[shift.span], short)
                lacking[shift.span] -= met
                chance = exceeded[shift.span].any(axis=0).mean()
                gap |= {"short": short, "hours_short": int(met.sum()), "chance_short": chance}
            yield shift, gap

        times = self._forecast.hours.times
        for (span,) in ndimage.find_objects(ndimage.label(uncovered)[0]):
            start, end = times[span.start], times[min(span.stop, len(times) - 1)]
            pattern = Shift(name=UNCOVERED, start=start.time(), end=end.time())
            peak = int(uncovered[span].max())
            yield (
                DatedShift(pattern, start, end, span),
                {
                    "needed": peak,
                    "rostered": 0,
                    "short": peak,
                    "hours_short": int(uncovered[span].sum()),
                    "chance_short": exceeded[span].any(axis=0).mean(),
                },
            )


def _dated(forecast: Forecast, patterns: tuple[Shift, ...]) -> tuple[list[DatedShift], Floats]:
    shifts = dated_shifts(forecast.hours, patterns)
    return shifts, on_duty([shift.span for shift in shifts], len(forecast.hours))
