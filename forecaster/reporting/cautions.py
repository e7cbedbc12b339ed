"""What a reader must know before trusting a report's numbers."""

from datetime import date, timedelta

import numpy as np

from forecaster.core.hierarchy import Node
from forecaster.forecasting.calibrate import NEW_SITE_DAYS
from forecaster.staffing.outlook import Outlook
from forecaster.templating import day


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
    if not place:
        found += [
            f"{site[-1]} is left out of all totals: its data ends on {day(last)} {last.year}."
            for site, last in history.inactive.items()
        ]
    found += [f"The {name} model was not used: {why}." for name, why in forecast.fallbacks.items()]
    if not forecast.spread.days_calibrated:
        found.append("There are too few past forecasts to check the ranges, so they are set wide.")
    elif np.any(forecast.has_hours[sites]) and not forecast.spread.hours_calibrated:
        found.append(
            "There are too few past forecasts to check hourly ranges, so they are set wide."
        )
    return found


def closures(outlook: Outlook, place: Node) -> list[str]:
    """The planned closures that fall in the forecast."""
    history = outlook.history
    tree, end = history.hierarchy, history.issue + timedelta(outlook.days)
    return [
        f"{tree.label(c.site)} is closed from {day(c.first)} to {day(c.last)}: {c.reason}."
        for c in history.closures
        if c.site in tree.sites
        and c.site[: len(place)] == place
        and c.last >= history.issue
        and c.first < end
    ]
