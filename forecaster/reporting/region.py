"""What the report of a region, or of the whole network, says."""

from collections import defaultdict

import numpy as np

from forecaster.core.hierarchy import Node
from forecaster.core.ranges import P10, P90
from forecaster.reporting import cautions, charts
from forecaster.reporting.content import WEEK_DAYS, Edition, Values, has_roster, unrostered
from forecaster.reporting.places import Place
from forecaster.templating import counted, day

MOST_AT_RISK = 10
MOST_PEAK_DAYS = 6
# Of a place's sites, the share that must be busy for a day to be a shared peak.
PEAK_SHARE = 0.25


def content(edition: Edition, place: Place, slugs: dict[Node, str]) -> Values:
    tree, shifts = edition.outlook.history.hierarchy, edition.week_shifts(place.node)
    sites = [tree.sites[site] for site in cautions.sites_under(edition.outlook, place.node)]
    below: dict[Node, list[Values]] = defaultdict(list)
    for row in shifts:
        site = tuple(row[level] for level in tree.levels)
        for depth in range(len(site) + 1):
            below[site[:depth]].append(row)
    depths = range(len(place.node) + 1, len(tree.levels) + 1)
    nodes = dict.fromkeys(site[:depth] for site in sites for depth in depths)
    rows = {node: _row(edition, node, below[node], slugs) for node in (*nodes, place.node)}
    risky = [rows[site] for site in sites if rows[site]["short"] or rows[site]["busy_days"]]
    risky.sort(key=lambda row: (-row["hours_short"], -row["busy_days"], -row["peak_change"]))
    children = [node for node in nodes if len(node) == depths[0]]
    values = edition.common(place, shifts)
    if short_sites := sum(bool(rows[site]["short"]) for site in sites):
        values["headline"] += f", at {short_sites} of {counted(len(sites), 'site')}"
    return values | {
        "level": tree.levels[-1],
        "child_level": tree.levels[depths[0] - 1],
        "site_depth": len(tree.levels),
        "top_depth": depths[0],
        "at_risk": risky[:MOST_AT_RISK],
        "more_at_risk": len(risky[MOST_AT_RISK:]),
        "rows": [rows[node] for node in nodes],
        "total": rows[place.node] | {"name": "Total", "slug": None},
        "peaks": _peaks(edition, sites),
        "children": [rows[node] | _spark(edition, node) for node in children],
        "hours_short": _hours_short(edition, place.node, children),
        "unrostered_sites": [tree.label(site) for site in sites if unrostered(below[site])],
        "actions": [],
    }


def _row(edition: Edition, node: Node, shifts: list[Values], slugs: dict[Node, str]) -> Values:
    """A place's next seven days, and its busy days over the whole horizon."""
    tree, unusual = edition.outlook.history.hierarchy, edition.unusual
    row, short = tree.index[node], edition.short_shifts(shifts)
    peak = int(unusual.change[row].argmax())
    return {
        "name": node[-1] if node else "",
        "label": tree.label(node) if node else "",
        "depth": len(node),
        "slug": slugs[node],
        "days": edition.week_of(node),
        "changes": unusual.change[row, :WEEK_DAYS].tolist(),
        "signs": unusual.sign[row, :WEEK_DAYS].tolist(),
        "short": short if short or has_roster(shifts) else None,
        "unchecked": bool(unrostered(shifts)),
        "first_short": min((s["date"] for s in shifts if s["short"]), default=None),
        "hours_short": sum(s["hours_short"] or 0 for s in shifts),
        "busy_days": int((unusual.sign[row] > 0).sum()),
        "peak_date": edition.outlook.forecast.days.dates[peak].item(),
        "peak_change": float(unusual.change[row, peak]),
    }


def _peaks(edition: Edition, sites: list[Node]) -> list[str]:
    tree, dates = edition.outlook.history.hierarchy, edition.outlook.forecast.days.dates
    busy = edition.unusual.sign[[tree.index[site] for site in sites]] > 0
    counts = busy.sum(axis=0)
    peaks = np.flatnonzero(counts >= max(2, PEAK_SHARE * len(sites)))
    worst = peaks[np.argsort(-counts[peaks], kind="stable")]
    names = np.array([tree.label(site) for site in sites], object)
    lines = [
        f"{day(dates[on].item())}: {cautions.listed(names[busy[:, on]].tolist())}"
        for on in np.sort(worst[:MOST_PEAK_DAYS])
    ]
    if len(others := worst[MOST_PEAK_DAYS:]):
        last = day(dates[others.max()].item())
        lines.append(f"And {counted(len(others), 'other day')}, the last on {last}")
    return lines


def _spark(edition: Edition, node: Node) -> Values:
    outlook = edition.outlook
    row = outlook.history.hierarchy.index[node]
    mean, ranges = outlook.whole[row], outlook.ranges.daily[row]
    lines = charts.spark(
        mean.astype(float), ranges[:, P10], ranges[:, P90], edition.unusual.normal[row]
    )
    return {"spark": lines, "least": mean.min(), "most": mean.max()}


def _hours_short(edition: Edition, place: Node, children: list[Node]) -> list[Values]:
    """By role, child and week of the horizon; None where the roster has no shift of that week."""
    shifts, history = edition.shifts(place), edition.outlook.history
    if shifts is None:
        return []
    level, weeks = history.hierarchy.levels[len(place)], -(-edition.outlook.days // 7)
    found: dict[str, dict[str, list[int | None]]] = {}
    for role, name, when, hours in (
        shifts.drop_nulls("hours_short").select("role", level, "date", "hours_short").iter_rows()
    ):
        if role not in found:
            found[role] = {child[-1]: [None] * weeks for child in children}
        cells, week = found[role][name], max((when - history.issue).days // 7, 0)
        cells[week] = (cells[week] or 0) + hours
    return [
        {
            "role": role,
            "rows": rows,
            "total": [
                None if set(week) == {None} else sum(filter(None, week))
                for week in zip(*rows.values(), strict=True)
            ],
        }
        for role, rows in found.items()
    ]
