"""What a site's report says."""

from collections import Counter
from datetime import datetime

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.ranges import P10, P90
from forecaster.reporting.charts import Chart
from forecaster.reporting.content import Edition, Values, has_roster
from forecaster.reporting.places import Place
from forecaster.settings.staffing import Rules
from forecaster.staffing.outlook import Outlook, Staffing
from forecaster.staffing.planner import UNCOVERED
from forecaster.staffing.rules import patients_each
from forecaster.templating import chance, counted, day

CHART_HOURS = 48
# The soonest short shifts are listed, and then the worst of the others.
MOST_ACTIONS, SOONEST_ACTIONS = 6, 2


def content(edition: Edition, place: Place) -> Values:
    outlook, shifts = edition.outlook, edition.week_shifts(place.node)
    tree, forecast, staffing = outlook.history.hierarchy, outlook.forecast, outlook.staffing
    node, site = tree.index[place.node], tree.sites.index(place.node)
    rows = tree.series_of(site)
    values = edition.common(place, shifts)
    if forecast.has_hours[site]:
        arrivals = forecast.hourly[rows, forecast.start :].sum(axis=0)
        values["charts"]["arrivals"] = _hourly_chart(outlook, arrivals, outlook.ranges.hourly[node])
        if staffing:
            present = staffing.occupancy.mean[rows].sum(axis=0)
            values["charts"]["present"] = _hourly_chart(outlook, present, staffing.present[node])
    mix = [(path[-1], edition.week_of(path)) for path in tree.series[rows] if tree.category]
    values |= {
        "category": tree.category,
        "chart_hours": min(CHART_HOURS, edition.settings.forecast.hours),
        "mix": mix,
        "week": edition.week_of(place.node),
        "actions": [],
        "shifts": [],
    }
    return values | _staffing(edition, staffing, site, shifts) if staffing else values


def _staffing(edition: Edition, staffing: Staffing, site: int, shifts: list[Values]) -> Values:
    tree = edition.outlook.history.hierarchy
    rules, series = staffing.rules[tree.sites[site]], tree.series[tree.series_of(site)]
    lines: dict[tuple[object, ...], Values] = {}
    for row in shifts:
        line = lines.setdefault((row["start"], row["end"], row["shift"]), row | {"roles": {}})
        line["roles"][row["role"]] = row
    roles = [
        vars(role)
        | {
            "name": name,
            "plural": rules.plural(name),
            "rostered": has_roster([s for s in shifts if s["role"] == name]),
            "ratios": [
                (path[-1], ratio)
                for path, ratio in zip(
                    series, patients_each(edition.settings, rules, name, series), strict=True
                )
                if tree.category and ratio != role.patients_each
            ],
        }
        for name, role in rules.planned.items()
    ]
    short = [line for line in lines.values() if any(r["short"] for r in line["roles"].values())]
    worst = sorted(short[SOONEST_ACTIONS:], key=_hours_short, reverse=True)
    shown = (short[:SOONEST_ACTIONS] + worst)[:MOST_ACTIONS]
    actions = [_action(line, rules) for line in short if line in shown]
    if more := len(short[MOST_ACTIONS:]):
        actions.append(f"And {counted(more, 'other shift')}, marked ▼ in the report's table")
    names = Counter((line["date"], line["shift"]) for line in lines.values())
    for line in lines.values():
        line["note"] = _note(
            line, edition.outlook.history.now, names[line["date"], line["shift"]] > 1
        )
    return {
        "actions": actions,
        "shifts": list(lines.values()),
        "roles": roles,
        "percentile": rules.percentile,
        "stay_hours": rules.stay_hours,
        "has_hours": edition.outlook.forecast.has_hours[site],
        "stays_learned": staffing.stays.learned[site],
        "stays_set_aside": staffing.stays.set_aside[site],
        "occupancy_checked": staffing.occupancy.crowding.calibrated[site],
    }


def _hours_short(line: Values) -> int:
    return sum(row["hours_short"] or 0 for row in line["roles"].values())


def _action(line: Values, rules: Rules) -> str:
    short = [row for row in line["roles"].values() if row["short"]]
    if line["shift"] == UNCOVERED:
        need = " and ".join(rules.heads(row["needed"], row["role"]) for row in short)
        hours = f"{line['start']:%H:%M} to {line['end']:%H:%M}"
        return f"{day(line['date'])}, {hours}: need {need} beyond what any shift can cover"
    return f"{day(line['date'])}, {line['shift']}: " + "; ".join(
        f"need {rules.heads(row['needed'], row['role'])}, {row['rostered']} rostered"
        f" ({chance(row['chance_short'])} chance of running short)"
        for row in short
    )


def _note(line: Values, now: datetime, has_namesake: bool) -> str:
    """What a reader must know of a shift's hours, where they are not simply all of it."""
    if not line["hours_open"]:
        return "closed"
    notes = {
        f"{line['start']:%H:%M}": has_namesake,
        f"from {now:%H:%M}": line["start"] < now,
        f"open {line['hours_open']} h": line["hours_open"] < line["hours"],
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _hourly_chart(outlook: Outlook, means: Floats, ranges: Floats) -> Chart:
    ranges, hours, start = ranges[:CHART_HOURS], outlook.forecast.hours, outlook.forecast.start
    steps = np.flatnonzero(hours.clock[start : start + len(ranges)] % 12 == 0).tolist()
    times = [hours.times[start + step] for step in steps]
    labels = [f"{time:%H:%M}\n{time:%a}" for time in times]
    ticks = dict(zip(steps, labels, strict=True))
    return Chart(means[: len(ranges)], ranges[:, P10], ranges[:, P90], ticks)
