"""What every place's report says. Each number is taken from the outlook's tables."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from forecaster.core.health import State
from forecaster.core.hierarchy import Node
from forecaster.core.ranges import P10, P90
from forecaster.reporting import cautions, track
from forecaster.reporting.changes import Changes
from forecaster.reporting.charts import Chart
from forecaster.reporting.places import Place
from forecaster.reporting.unusual import Unusual
from forecaster.settings import Settings
from forecaster.staffing.outlook import Outlook
from forecaster.staffing.planner import UNCOVERED
from forecaster.store.issued import Issue
from forecaster.templating import counted, day

WEEK_DAYS = 7
Values = dict[str, Any]


@dataclass(frozen=True)
class DayForecast:
    date: date
    expected: int
    low: int
    high: int
    holiday: str


@dataclass(frozen=True)
class Edition:
    """What all of one run's reports draw on. `issues` are the earlier ones, oldest first."""

    outlook: Outlook
    settings: Settings
    issues: list[Issue]

    @cached_property
    def track(self) -> track.Track:
        return track.Track.of(self.outlook.history, self.outlook.forecast, self.issues)

    @cached_property
    def unusual(self) -> Unusual:
        return Unusual.of(self.outlook)

    @cached_property
    def changes(self) -> Changes | None:
        """Since the last issue that readers got in the past week, or else the last replay."""
        start = self.outlook.history.issue - timedelta(WEEK_DAYS)
        recent = sorted((i for i in self.issues if i.date >= start), key=lambda i: i.live)
        return Changes(self.outlook, recent[-1]) if recent else None

    def shifts(self, place: Node) -> pl.DataFrame | None:
        """The place's rows of the staffing table."""
        if self.outlook.staffing is None:
            return None
        names = zip(self.outlook.history.hierarchy.levels, place, strict=False)
        return self.outlook.staffing.shifts.filter(
            True, *(pl.col(level) == n for level, n in names)
        )

    def week_shifts(self, place: Node) -> list[Values]:
        shifts, end = self.shifts(place), self.outlook.history.issue + timedelta(WEEK_DAYS)
        return [] if shifts is None else shifts.filter(pl.col("date") < end).to_dicts()

    def week_of(self, node: Node) -> list[int]:
        row = self.outlook.history.hierarchy.index[node]
        return list(self.outlook.whole[row, :WEEK_DAYS].tolist())

    def short_shifts(self, shifts: list[Values]) -> int:
        """A shift that is short of two roles counts once."""
        keys = (*self.outlook.history.hierarchy.levels, "start", "shift")
        return len({tuple(s[key] for key in keys) for s in shifts if s["short"]})

    def heading(self, place: Place) -> Values:
        history = self.outlook.history
        return {
            "title": place.title,
            "slug": place.slug,
            "logo": place.logo_uri(),
            "within": " / ".join(place.node[:-1]),
            "notice": self.settings.notice,
            "issue": history.issue,
            "updated_at": f"{history.now:%H:%M}" if history.elapsed_hours else None,
            "complete_through": cautions.complete_through(self.outlook, place.node),
            "stale": history.stale_days[cautions.sites_under(self.outlook, place.node)].any(),
            "cautions": cautions.cautions(self.outlook, place.node),
        }

    def common(self, place: Place, shifts: list[Values]) -> Values:
        """`shifts` are the place's next seven days."""
        outlook, forecast = self.outlook, self.outlook.forecast
        node, sites = (
            forecast.hierarchy.index[place.node],
            cautions.sites_under(outlook, place.node),
        )
        days = [
            DayForecast(when, int(expected), int(ranges[P10]), int(ranges[P90]), holiday)
            for when, expected, ranges, holiday in zip(
                forecast.days.dates[: outlook.days].tolist(),
                outlook.whole[node],
                outlook.ranges.daily[node],
                outlook.history.calendar_of(node).days(forecast.days.first, outlook.days).holiday,
                strict=True,
            )
        ]
        # Records go as dicts, or a worker would import this module and every model to read them.
        return self.heading(place) | {
            "headline": self._headline(days[0], shifts),
            "plans": cautions.plans(outlook, place.node),
            "days": [vars(one) for one in days],
            "week_ranges": outlook.ranges.weekly[node][:, [P10, P90]].tolist(),
            "has_roster": has_roster(shifts),
            "unrostered": unrostered(shifts),
            "default_pace": self._default_pace(sites),
            "unusual": self.unusual.lines(node),
            "changes": self.changes and self.changes.lines(sites, shifts),
            "changes_since": self.changes and self.changes.last.date,
            "track": [vars(week) for week in self.track.weeks(sites)],
            "track_kind": self.track.kind,
            "track_lead": self.track.longest_lead(),
            "weights": forecast.weights,
            "charts": {"daily": self._daily_chart(node, sites)},
            "workbook": self.shifts(place.node),
        }

    def _default_pace(self, sites: list[int]) -> str:
        """A note for the roles whose need rests on figures that nobody there has chosen."""
        if not (staffing := self.outlook.staffing):
            return ""
        rules = (staffing.rules[self.outlook.history.hierarchy.sites[site]] for site in sites)
        roles = dict.fromkeys(
            r.plural(n) for r in rules for n, role in r.planned.items() if not role.has_own_pace
        )
        if not roles:
            return ""
        return f"The need for {cautions.listed([*roles])} uses built-in ratios, not your own."

    def _headline(self, first: DayForecast, shifts: list[Values]) -> str:
        if short := self.short_shifts(shifts):
            return f"{counted(short, 'shift')} short in the next 7 days"
        if has_roster(shifts):
            unchecked = sum(unrostered(shifts).values())
            if unchecked:
                return f"no rostered shift short in the next 7 days, and {unchecked} not checked"
            return "no shift short in the next 7 days"
        likely = f"likely {first.low:,} to {first.high:,}"
        return f"about {first.expected:,} arrivals on {day(first.date)}, {likely}"

    @cached_property
    def _recent_actuals(self) -> np.ndarray:
        """(nodes, days). A day that some open part did not report is a gap."""
        history, tree, last = (
            self.outlook.history,
            self.outlook.history.hierarchy,
            np.s_[:, -track.DAYS :],
        )
        shut = np.isin(history.daily.state[last], (State.CLOSED, State.OUTSIDE))[tree.site_of]
        actual = tree.sum_up(np.where(shut, 0, history.actual[last]))
        return np.where(history.weight[last] > 0, actual, np.nan)

    def _daily_chart(self, node: int, sites: list[int]) -> Chart:
        outlook, history, actual = self.outlook, self.outlook.history, self._recent_actuals[node]
        past = len(actual)
        mean, _, scored, _ = self.track.latest(sites)[:, -past:]
        days = history.calendar_of(node).days(history.issue - timedelta(past), past + outlook.days)
        mondays = np.flatnonzero(days.weekday == 0)[:: 2 + len(days) // 70]
        labels = [f"{monday.day} {monday:%b}" for monday in days.dates[mondays].tolist()]
        return Chart(
            outlook.whole[node].astype(float),
            outlook.ranges.daily[node, :, P10],
            outlook.ranges.daily[node, :, P90],
            dict(zip((mondays - past).tolist(), labels, strict=True)),
            wide=True,
            actual=actual,
            earlier=np.where((scored == actual) & (mean > 0), mean, np.nan),
            holidays=tuple(np.flatnonzero(days.is_holiday) - past),
        )


def has_roster(shifts: list[Values]) -> bool:
    return any(s["rostered"] is not None and s["shift"] != UNCOVERED for s in shifts)


def unrostered(shifts: list[Values]) -> dict[str, int]:
    """By role, the shifts that need someone and have no row in the roster."""
    return Counter(s["role"] for s in shifts if s["rostered"] is None and s["needed"])
