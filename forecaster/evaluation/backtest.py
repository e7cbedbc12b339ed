"""The nightly forecast, issued at earlier times under each variant, beside what happened."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, resize
from forecaster.core.forecast import Forecast
from forecaster.core.health import State, actual_hours
from forecaster.core.hierarchy import Hierarchy, Node
from forecaster.core.history import History
from forecaster.core.ranges import read_ranges
from forecaster.core.record import Record
from forecaster.core.tables import daily_table, hourly_table
from forecaster.errors import InputError
from forecaster.evaluation.plan import Plan
from forecaster.evaluation.variants import Variant
from forecaster.forecasting.blend import blend
from forecaster.forecasting.issue import forecast_days, issue_forecast
from forecaster.forecasting.members import Members
from forecaster.forecasting.training import Workers, run_tasks, tasks_for
from forecaster.forecasting.update import update
from forecaster.progress import log, track
from forecaster.settings import Settings, changed
from forecaster.staffing.census import census
from forecaster.staffing.outlook import read_occupancy
from forecaster.staffing.rules import rules_by_site
from forecaster.store.cache import Cache

Target = Literal["arrivals", "occupancy"]
# What a scored row has beyond a forecast table's columns.
SCORING = ("variant", "study", "seed", "depth", "lead", "actual", "base", "low_cut", "high_cut")


@dataclass(frozen=True)
class Backtest:
    """`record` and `cache` are what every variant draws on."""

    record: Record
    settings: Settings
    cache: Cache
    plan: Plan
    target: Target = "arrivals"

    def members_of(self, variant: Variant) -> Members:
        seed = {"forecast.seed": self.settings.forecast.seed + variant.seed} if variant.seed else {}
        return self._members.varied(changed(self.settings, variant.changes | seed, "--variant"))

    def run(self, variants: list[Variant], workers: Workers) -> pl.DataFrame:
        """The forecast tables' rows, with the `SCORING` columns.

        `lead` starts at 1. `base` is the mean before reconciliation, for issue times at midnight.
        The cuts are the terciles of each node's outcomes before the first issue time.
        """
        hourly, times = self.plan.unit == "hour", self.plan.times
        members = [self.members_of(variant) for variant in variants]
        outcomes, dates = self._outcomes, [time.date() for time in times]
        pairs = list(zip(variants, members, strict=True))
        run_tasks(
            [task for v, m in pairs for task in tasks_for(m, dates, v.models, hourly)], workers
        )
        streams = [issued(m, times, variant.models, hourly) for variant, m in pairs]
        tables, weights = [], []
        fallbacks: Counter[tuple[str, str]] = Counter()
        for _, *forecasts in zip(track(times, "Forecasting"), *streams, strict=True):
            for (variant, own), (history, forecast) in zip(pairs, forecasts, strict=True):
                table = self._table(history, forecast)
                tables.append(self._scored(table, variant, own, history, forecast, outcomes))
                weights += [forecast.weights] * (variant.label == "blend")
            fallbacks.update(
                {item for _, forecast in forecasts for item in forecast.fallbacks.items()}
            )
        for (name, reason), count in fallbacks.items():
            log.warning("%s was left out at %d issue times, as %s.", name, count, reason)
        if weights:
            means = (
                pl.DataFrame(weights, infer_schema_length=None)
                .fill_null(0)
                .mean()
                .row(0, named=True)
            )
            log.info("Mean daily weights: %s", ", ".join(f"{n} {w:.2f}" for n, w in means.items()))
        return pl.concat(tables, rechunk=True)

    @cached_property
    def _members(self) -> Members:
        return Members(
            self.record, self.settings, forecast_days(self.settings, self.plan.days), self.cache
        )

    @cached_property
    def _outcomes(self) -> "_Outcomes":
        record, hourly = self.record, self.plan.unit == "hour"
        if self.target == "occupancy":
            end = min(record.end, self.plan.times[-1].date() + timedelta(self.plan.days + 5))
            history = record.as_of(end)
            tree, values = history.hierarchy, census(history)
            if tree.levels[-1] != "site" or np.isnan(values).all():
                raise InputError(
                    "--target occupancy needs a log of sites' visits, with departures."
                )
        else:
            tree, (daily, by_hour) = record.hierarchy, record.judged
            values = np.where((daily.state == State.OBSERVED)[tree.site_of], daily.reported, np.nan)
            if hourly and by_hour:
                hours = record.calendar.hours(record.first, values.shape[1])
                values = actual_hours(tree, daily, by_hour, hours)
        days = (self.plan.first_issue.date() - record.first).days
        return _Outcomes(
            tree, values, len(record.calendar.hours(record.first, days)) if hourly else days
        )

    def _table(self, history: History, forecast: Forecast) -> pl.DataFrame:
        horizon = self.plan.horizon
        if self.target == "occupancy":
            rules = rules_by_site(self.settings, self.record.hierarchy)
            return read_occupancy(history, forecast, rules, horizon)
        if self.plan.unit == "day":
            return daily_table(forecast, read_ranges(forecast, horizon, 0))
        return hourly_table(forecast, read_ranges(forecast, 0, horizon))

    def _scored(
        self,
        table: pl.DataFrame,
        variant: Variant,
        members: Members,
        history: History,
        forecast: Forecast,
        outcomes: "_Outcomes",
    ) -> pl.DataFrame:
        tree, horizon, hourly = forecast.hierarchy, self.plan.horizon, self.plan.unit == "hour"
        nodes = np.flatnonzero(tree.wholly_in(forecast.has_hours | (not hourly)))
        first = len(history.hours) + forecast.start if hourly else len(history.days)
        base = np.full((len(tree.nodes), horizon), np.nan)
        if self.target == "arrivals" and not forecast.start:
            weights = forecast.hour_weights if hourly else forecast.weights
            means = {n: members.means(n, self.plan.unit, history.issue).values for n in weights}
            base = blend(means, weights)[:, :horizon]
        cuts = outcomes.terciles(tree)[:, nodes].repeat(horizon, axis=1)
        columns = {
            "depth": tree.depth[nodes].repeat(horizon),
            "lead": np.tile(np.arange(1, horizon + 1), len(nodes)),
            "actual": outcomes.of(tree, first, horizon)[nodes].ravel().astype(float),
            "base": base[nodes].ravel(),
            "low_cut": cuts[0],
            "high_cut": cuts[1],
        }
        return table.with_columns(
            *(pl.Series(name, values, nan_to_null=True) for name, values in columns.items()),
            variant=pl.lit(variant.label),
            study=pl.lit(variant.study),
            seed=pl.lit(variant.seed),
        )


class _Outcomes:
    """(series, times), NaN where not observed. A sum is known only where all its parts are."""

    def __init__(self, tree: Hierarchy, values: Floats, first_issue: int) -> None:
        self._rows = {path: row for row, path in enumerate(tree.series)}
        self._values = np.vstack([values, np.full(values.shape[1], np.nan)])
        self._first_issue = first_issue
        self._terciles: dict[tuple[Node, ...], Floats] = {}

    def of(self, tree: Hierarchy, first: int, count: int) -> Floats:
        """(nodes, times)."""
        rows = [self._rows.get(path, -1) for path in tree.series]
        return tree.sum_up(resize(self._values[rows, first : first + count], count))

    def terciles(self, tree: Hierarchy) -> Floats:
        """(2, nodes)."""
        if tree.series not in self._terciles:
            earlier = pl.DataFrame(
                self.of(tree, 0, self._first_issue).T, nan_to_null=True, orient="row"
            )
            cuts = [earlier.quantile(share, "linear").to_numpy()[0] for share in (1 / 3, 2 / 3)]
            self._terciles[tree.series] = np.array(cuts, float)
        return self._terciles[tree.series]


def issued(
    members: Members, times: list[datetime], models: tuple[str, ...], hours: bool
) -> Iterator[tuple[History, Forecast]]:
    """Each morning's forecast is made once, and updated to each of that day's issue times."""
    for day, that_day in groupby(times, datetime.date):
        morning = issue_forecast(members, day, models, hours)
        for time in that_day:
            history = members.record.during(members.history(day), time.hour)
            yield history, update(members, morning, history)
