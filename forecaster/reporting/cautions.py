"""What a reader must know before trusting a report's numbers."""

from datetime import date, timedelta

import numpy as np

from forecaster.core.hierarchy import Node
from forecaster.forecasting.calibrate import NEW_SITE_DAYS
from forecaster.staffing.outlook import Outlook
from forecaster.templating import day

RECENT_SHIFT_DAYS = 28


def sites_under(outlook: Outlook, place: Node) -> list[int]:
    sites = outlook.history.hierarchy.sites
    return [row for row, site in enumerate(sites) if site[: len(place)] == place]


def complete_through(outlook: Outlook, place: Node) -> date:
    return min(outlook.history.complete_through(site) for site in sites_under(outlook, place))


def cautions(outlook: Outlook, place: Node) -> list[str]:
    history, forecast = outlook.history, outlook.forecast
    tree, sites = history.hierarchy, sites_under(outlook, place)
    found = []
    for site in sites:
        name = tree.label(tree.sites[site])
        if history.stale_days[site]:
            found.append(
                f"{name} has no complete data after {day(history.complete_through(site))}, so its"
                " forecast misses anything since."
            )
        if (seen := history.days_observed[site]) < NEW_SITE_DAYS:
            found.append(f"{name} has only {seen} days of data, so its ranges are wider.")
    found += [
        f"{tree.label(tree.sites[shift.site])} changed in size by {shift.factor - 1:+.0%} on"
        f" {day(history.days.first + timedelta(shift.day))}. The forecast assumes that this lasts."
        for shift in history.shifts
        if shift.site in sites and len(history.days) - shift.day <= RECENT_SHIFT_DAYS
    ]
    if not place:
        found += [
            f"{site[-1]} is left out of all totals: its data ends on {day(last)} {last.year}."
            for site, last in history.inactive.items()
        ]
    found += [f"The {name} model was not used: {why}." for name, why in forecast.fallbacks.items()]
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


def plans(outlook: Outlook, place: Node) -> list[str]:
    """The closures, adjustments and events that fall in the forecast."""
    history, forecast = outlook.history, outlook.forecast
    tree, days = history.hierarchy, history.days_ahead(outlook.days)
    here = np.isin(np.arange(len(tree.sites)), sites_under(outlook, place))[:, None]
    found = []
    for event in history.plans.events:
        covered = (event.covers(tree, days) & here)[tree.site_of]
        if not covered.any() or event.kind == "ignore":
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
                m[:, : len(days)][covered].sum() for m in (forecast.daily, forecast.unadjusted)
            )
            line += f" That is {shown:,.0f} arrivals, where the models expect {own:,.0f}."
        found.append(line)
    return found
