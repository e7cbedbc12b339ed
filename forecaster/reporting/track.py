"""The track record: recent daily forecasts beside what happened."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np

from forecaster.core.arrays import Floats, Ints, last_of_each, ratio
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.reporting.as_issued import by_site
from forecaster.store.issued import Issue

DAYS = 28
MIN_ISSUES = 7
LEAD_BANDS_DAYS = ((0, 1), (1, 7), (7, 14), (14, 28))
# Lasting bias is one-sided on this share of enough days, and beyond count noise.
BIAS_DAYS, BIAS_SHARE = 14, 0.75


@dataclass(frozen=True)
class Week:
    first: date
    days: int
    partial: bool
    forecast: int
    actual: int
    miss: float
    planners_miss: float


@dataclass(frozen=True)
class Track:
    """(sites, columns), oldest issue time first; NaN where the forecast or outcome is not known.

    `day` counts from `first`. `planners` is the six-week weekday mean at the same issue time.
    """

    kind: Literal["issued", "replayed", "simulated"]
    first: date
    day: Ints
    lead_days: Ints
    mean: Floats
    low: Floats
    high: Floats
    planners: Floats
    actual: Floats

    @classmethod
    def of(cls, history: History, forecast: Forecast, issues: list[Issue]) -> "Track":
        """From the `issues` of the last eight weeks, or if those are few, from the archive."""
        tree, first = history.hierarchy, history.issue - timedelta(DAYS)
        start = len(history.days) - DAYS
        kind: Literal["issued", "replayed", "simulated"]
        if sum(first <= issue.date < history.issue for issue in issues) >= MIN_ISSUES:
            kind = "issued" if all(issue.live for issue in issues) else "replayed"
            day, lead, (mean, low, high) = _as_issued(history, issues, first)
        else:
            kind, past = "simulated", forecast.past_days
            day, lead, mean = past.time - start, past.lead_days, tree.by_site(past.means)
            low = high = np.full(mean.shape, np.nan)
        keep = (day >= 0) & (day < DAYS) & (day + start >= 0)
        day, lead, mean, low, high = (v[..., keep] for v in (day, lead, mean, low, high))
        outcomes = tree.by_site(history.actual)
        weeks = day + start - 7 * (lead // 7 + np.arange(1, 7)[:, None])
        earlier = np.where(weeks >= 0, outcomes[:, weeks.clip(0)], np.nan)
        planners = ratio(np.nansum(earlier, axis=1), np.isfinite(earlier).sum(axis=1), np.nan)
        actual = outcomes[:, day + start]
        values = np.array([mean, low, high, planners, actual], float)
        values[:, np.isnan(mean + planners + actual)] = np.nan
        return cls(kind, first, day, lead, *values)

    def latest(self, sites: list[int]) -> Floats:
        """(forecast, planners', actual, sites scored; DAYS): each day's last forecast, summed."""
        columns = last_of_each(self.day)
        values = [v[sites][:, columns] for v in (self.mean, self.planners, self.actual)]
        found = np.zeros((4, DAYS))
        found[:, self.day[columns]] = np.nansum([*values, np.isfinite(values[-1])], axis=1)
        return found

    def longest_lead(self) -> int:
        return int(self.lead_days[last_of_each(self.day)].max(initial=0))

    def weeks(self, sites: list[int]) -> list[Week]:
        found = []
        for week, values in enumerate(np.hsplit(self.latest(sites), DAYS // 7)):
            mean, planners, actual, scored = values[:, values[3] > 0]
            if len(actual):
                misses = (float(np.abs(v - actual).mean()) for v in (mean, planners))
                first = self.first + timedelta(7 * week)
                found.append(
                    Week(
                        first,
                        len(actual),
                        bool(scored.min() < len(sites)),
                        round(mean.sum()),
                        round(actual.sum()),
                        *misses,
                    )
                )
        return found

    def bias(self, site: int) -> float | None:
        """Error as a share of arrivals, if it has lasted and is more than chance."""
        mean, _, actual, scored = self.latest([site])
        errors = (mean - actual)[scored > 0]
        one_sided = len(errors) >= BIAS_DAYS and (errors * errors.sum() > 0).mean() >= BIAS_SHARE
        if not one_sided or abs(errors.sum()) < 4 * np.sqrt(mean.sum()):
            return None
        return round(float(errors.sum() / max(actual.sum(), 1)), 3)

    def by_lead(self) -> list[dict[str, float | None]]:
        """Over all sites: shares of arrivals, and of outcomes."""
        rows: list[dict[str, float | None]] = []
        for first, end in LEAD_BANDS_DAYS:
            used = np.isfinite(self.actual) & (self.lead_days >= first) & (self.lead_days < end)
            mean, low, high, planners, actual = (
                v[used] for v in (self.mean, self.low, self.high, self.planners, self.actual)
            )
            if actual.sum():
                inside = float((np.sign(actual - low) + np.sign(high - actual)).mean() / 2)
                rows.append(
                    {
                        "first": first + 1,
                        "last": end,
                        "count": len(actual),
                        "error": np.abs(mean - actual).sum() / actual.sum(),
                        "planners": np.abs(planners - actual).sum() / actual.sum(),
                        "bias": (mean - actual).sum() / actual.sum(),
                        "inside": None if np.isnan(inside) else inside,
                    }
                )
        return rows


def _as_issued(history: History, issues: list[Issue], first: date) -> tuple[Ints, Ints, Floats]:
    values = [by_site(issue, history.hierarchy) for issue in issues]
    leads = [np.arange(one.shape[-1]) for one in values]
    days = [lead + (issue.date - first).days for issue, lead in zip(issues, leads, strict=True)]
    return np.concatenate(days), np.concatenate(leads), np.concatenate(values, axis=-1)
