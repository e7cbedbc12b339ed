"""What each report says. Every number is taken from the outlook's tables."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import polars as pl

from forecaster.core.hierarchy import Node
from forecaster.core.ranges import P10, P90
from forecaster.reporting import cautions, charts
from forecaster.reporting.places import Place
from forecaster.settings import Settings
from forecaster.staffing.outlook import Outlook
from forecaster.staffing.ratios import patients_per_nurse
from forecaster.templating import day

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
class WeekRow:
    """A node's next seven days. `short` counts its short shifts, and is None with no roster."""

    name: str
    depth: int
    days: list[int]
    short: int | None
    slug: str | None


def site_content(outlook: Outlook, place: Place, settings: Settings) -> Values:
    tree = outlook.history.hierarchy
    node, site = tree.index[place.node], tree.sites.index(place.node)
    rows = tree.series_of(site)
    series = tree.series[rows] if tree.category else ()
    ratios = patients_per_nurse(settings, tree)[rows]
    stays = outlook.stays
    return _common(outlook, place, settings) | {
        "within": " / ".join(place.node[:-1]),
        "actions": [
            f"{day(s['date'])}, {s['shift']}: need {s['needed']} nurses, {s['rostered']} rostered"
            for s in _week_shifts(outlook, place.node)
            if s["short"]
        ],
        "hourly_chart": outlook.forecast.has_hours[site] and charts.hourly_chart(outlook, node),
        "category": tree.category,
        "mix": [_week_row(outlook, path, path[-1]) for path in series],
        "total": _week_row(outlook, place.node, "All"),
        "rules": settings.staffing,
        "ratios": [(path[-1], ratio) for path, ratio in zip(series, ratios, strict=False)],
        "stays_learned": stays and stays.learned[site],
        "stays_set_aside": stays and stays.set_aside[site],
    }


def network_content(
    outlook: Outlook, place: Place, settings: Settings, sites: list[Place]
) -> Values:
    tree = outlook.history.hierarchy
    slugs = {site.node: site.slug for site in sites}
    in_tree_order = dict.fromkeys(
        site[:depth] for site in tree.sites for depth in range(1, len(site) + 1)
    )
    rows = [_week_row(outlook, node, node[-1], slugs.get(node)) for node in in_tree_order]
    shorts = Counter(
        {
            tree.label(node): row.short
            for node, row in zip(in_tree_order, rows, strict=True)
            if row.slug and row.short
        }
    )
    return _common(outlook, place, settings) | {
        "within": "",
        "unrostered_sites": [
            tree.label(s) for s in tree.sites if _unrostered(_week_shifts(outlook, s))
        ],
        "level": tree.levels[-1],
        "levels": len(tree.levels),
        "rows": rows,
        "total": _week_row(outlook, (), "Total"),
        "actions": [f"{name}: {_shifts(count)} short" for name, count in shorts.most_common()],
    }


def _common(outlook: Outlook, place: Place, settings: Settings) -> Values:
    forecast = outlook.forecast
    node = forecast.hierarchy.index[place.node]
    days = [
        DayForecast(when, int(expected), int(ranges[P10]), int(ranges[P90]), holiday)
        for when, expected, ranges, holiday in zip(
            forecast.days.dates.tolist(),
            outlook.whole[node],
            outlook.ranges.daily[node],
            outlook.history.calendar_of(node).days(forecast.days.first, outlook.days).holiday,
            strict=False,  # The forecast runs past the published days.
        )
    ]
    shifts = _week_shifts(outlook, place.node)
    return {
        "title": place.title,
        "slug": place.slug,
        "headline": _headline(days[0], shifts),
        "notice": settings.notice,
        "issue": outlook.history.issue,
        "complete_through": cautions.complete_through(outlook, place.node),
        "cautions": cautions.cautions(outlook, place.node),
        "plans": cautions.plans(outlook, place.node),
        "days": days,
        "week_ranges": outlook.ranges.weekly[node][:, [P10, P90]].tolist(),
        "shifts": shifts,
        "unrostered": _unrostered(shifts),
        "daily_chart": charts.daily_chart(outlook, node),
        "weights": forecast.weights,
    }


def _headline(first: DayForecast, shifts: list[Values]) -> str:
    short, unrostered = sum(bool(shift["short"]) for shift in shifts), _unrostered(shifts)
    if short:
        return f"{_shifts(short)} short in the next 7 days"
    if any(shift["rostered"] is not None for shift in shifts):
        return f"no {'rostered ' * bool(unrostered)}shift short in the next 7 days"
    likely = f"likely {first.low:,} to {first.high:,}"
    return f"about {first.expected:,} arrivals on {day(first.date)}, {likely}"


def _shifts(count: int) -> str:
    return f"{count} shift{'s' * (count > 1)}"


def _unrostered(shifts: list[Values]) -> int:
    return sum(shift["rostered"] is None and shift["needed"] > 0 for shift in shifts)


def _week_shifts(outlook: Outlook, place: Node) -> list[Values]:
    if outlook.shifts is None:
        return []
    names = zip(outlook.history.hierarchy.levels, place, strict=False)
    this_week = pl.col("date") < outlook.history.issue + timedelta(WEEK_DAYS)
    return outlook.shifts.filter(
        this_week, *(pl.col(level) == name for level, name in names)
    ).to_dicts()


def _week_row(outlook: Outlook, node: Node, name: str, slug: str | None = None) -> WeekRow:
    shorts = [shift["short"] for shift in _week_shifts(outlook, node) if shift["short"] is not None]
    days = outlook.whole[outlook.history.hierarchy.index[node], :WEEK_DAYS].tolist()
    return WeekRow(name, len(node), days, sum(map(bool, shorts)) if shorts else None, slug)
