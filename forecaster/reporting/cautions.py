"""What a reader must know before trusting a report's numbers."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np

from forecaster.core.hierarchy import Node
from forecaster.forecasting.calibrate import NEW_SITE_DAYS
from forecaster.staffing.outlook import Outlook
from forecaster.templating import day

RECENT_SHIFT_DAYS = 28


def sites_under(outlook: Outlook, place: Node) -> list[int]:
    rows = outlook.history.hierarchy.sites_under(place)
    return list(range(rows.start, rows.stop))


def complete_through(outlook: Outlook, place: Node) -> date:
    return min(outlook.history.complete_through(site) for site in sites_under(outlook, place))


def cautions(outlook: Outlook, place: Node) -> list[str]:
    history, forecast = outlook.history, outlook.forecast
    tree, sites = history.hierarchy, sites_under(outlook, place)
    stale, new = defaultdict(list), defaultdict(list)
    for site in sites:
        name = tree.label(tree.sites[site])
        if history.stale_days[site]:
            stale[history.complete_through(site)].append(name)
        if (seen := history.days_observed[site]) < NEW_SITE_DAYS:
            new[seen].append(name)
    found = [
        f"{_have(names)} no complete data after {day(last)}, so the forecast misses anything since."
        for last, names in sorted(stale.items())
    ]
    found += [
        f"{_have(names)} only {seen} days of data, so the ranges are wider."
        for seen, names in sorted(new.items())
    ]
    found += [
        f"{tree.label(tree.sites[shift.site])} changed in size by {shift.factor - 1:+.0%} on"
        f" {day(history.days.first + timedelta(shift.day))}. The forecast assumes that this lasts."
        for shift in history.shifts
        if shift.site in sites and len(history.days) - shift.day <= RECENT_SHIFT_DAYS
    ]
    found += [
        f"{site[-1]} is left out of all totals: its data ends on {day(last)} {last.year}."
        for site, last in history.inactive.items()
        if site[: len(place)] == place
    ]
    unseen = [
        site
        for site in sites
        if forecast.start and np.isnan(forecast.arrived[tree.series_of(site), -1]).all()
    ]
    if unseen:
        names = listed([tree.label(tree.sites[site]) for site in unseen])
        found.append(f"This update lacks the latest hours of {names}, and estimates them.")
    for why in dict.fromkeys(forecast.fallbacks.values()):
        models = [name for name, reason in forecast.fallbacks.items() if reason == why]
        reason = why.replace("it needs", "they need") if len(models) > 1 else why
        found.append(f"The forecast is simpler than usual: it lacks {listed(models)}, as {reason}.")
    if len(history.days) < 365:
        found.append(
            "With under a year of data, the forecast does not know the seasons or every holiday."
        )
    if not forecast.spread.days_calibrated:
        found.append("There are too few past forecasts to check the ranges, so they are set wide.")
    elif np.any(forecast.has_hours[sites]) and not forecast.spread.hours_calibrated:
        found.append(
            "There are too few past forecasts to check hourly ranges, so they are set wide."
        )
    return found


def listed(names: list[str], most: int = 6) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def _have(names: list[str]) -> str:
    return f"{listed(names)} {'has' if len(names) == 1 else 'have'}"


def plans(outlook: Outlook, place: Node) -> list[str]:
    """The closures, adjustments and events that fall in the forecast."""
    history, forecast = outlook.history, outlook.forecast
    tree, days = history.hierarchy, history.days_ahead(outlook.days)
    here = np.isin(np.arange(len(tree.sites)), sites_under(outlook, place))[:, None]
    found = []
    for event in history.plans.events:
        if event.kind == "ignore" or event.last < history.issue:
            continue
        marked = np.zeros((len(tree.sites), len(days)), bool)
        marked[event.cells(tree, days)] = True
        if not (covered := (marked & here)[tree.site_of]).any():
            continue
        where = tree.label(event.place) if event.place else "Every site"
        when = day(event.first) + (f" to {day(event.last)}" if event.last > event.first else "")
        what = {"closure": "closed", "adjust": f"adjusted by {event.percent:+g}%"}.get(event.kind)
        line = f"{where}, {when}: " + "; ".join(filter(None, (what, event.name))) + "."
        past = (
            e
            for e in history.plans.events
            if e.kind == "event" and history.days.first <= e.last and e.first < history.issue
        )
        if event.kind == "event" and event.name.lower() not in {e.name.lower() for e in past}:
            line += " It has no past days to learn from, so the forecast does not allow for it."
        if event.kind == "adjust":
            shown, own = (
                m[:, : len(days)][covered].sum() for m in (forecast.rates, forecast.unadjusted)
            )
            line += f" That is {shown:,.0f} arrivals, where the models expect {own:,.0f}."
        found.append(line)
    return found
