"""Say what was understood of the sources, and how healthy their data is."""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from forecaster.core import level_shifts
from forecaster.core.arrays import Bools
from forecaster.core.health import State, stale_days
from forecaster.core.hierarchy import fold
from forecaster.core.record import Record
from forecaster.ingest.set_aside import FileReport
from forecaster.settings.sources import Source

_KINDS = {
    "daily": "daily counts",
    "hourly": "hourly counts",
    "visits": "a visit log",
    "covariates": "covariates",
}
_FAULTS = {
    State.MISSING: "missing",
    State.INCOMPLETE: "partly loaded",
    State.SUSPECT: "suspected feed fault, or ignored",
}


def source(found: Source) -> str:
    roles = {
        "time": found.time,
        "departure": found.departure,
        "count": [found.count],
        "visit id": [found.id],
    }
    roles |= {key: [header] for key, header in found.columns.items()}
    parts = [f"{role} from {' and '.join(map(repr, h))}" for role, h in roles.items() if any(h)]
    if found.across:
        parts.append(f"a column of counts for each {' and '.join(found.across)}")
    if found.kind == "daily" and not (found.count or found.across):
        parts.append("each row is one visit")
    parts += [f"every row's {key} is {value!r}" for key, value in found.fixed.items()]
    parts += [f"past-only covariate {name!r}" for name in found.covariates]
    parts += [f"{name!r} is not used" for name in found.ignore]
    return f"{found.name} holds {_KINDS[found.kind]}: {', '.join(parts)}."


def record(found: Record) -> str:
    tree = found.hierarchy
    names = [{path[: i + 1] for path in tree.series} for i in range(len(tree.levels))]
    names += [{path[-1:] for path in tree.series}] * bool(tree.category)
    sizes = ", ".join(f"{key} ({len(some)})" for key, some in zip(tree.keys, names, strict=True))
    daily, _ = found.judged
    arrivals = np.nansum(daily.reported, dtype=float)
    return f"{arrivals:,.0f} arrivals from {found.first} to {found.end - timedelta(1)}, by {sizes}."


def health(found: Record, reports: list[FileReport]) -> list[str]:
    """Per site: its last complete day, and all that models will train around."""
    tree, (daily, _) = found.hierarchy, found.judged
    days = found.calendar.days(found.first, found.daily.shape[1])
    observed = daily.state == State.OBSERVED
    totals = tree.by_site(np.nan_to_num(daily.reported))
    shifts = level_shifts.find(np.where(observed, totals, np.nan), days)
    has_daily = tree.by_site(np.isfinite(found.daily).astype(float)) > 0
    disagree = has_daily & (totals != tree.by_site(np.nan_to_num(found.daily, neginf=0)))
    stale = stale_days(tree, found.plans, days, daily.state)
    set_aside: dict[str, Counter[str]] = {}
    for report in reports:
        for name, reasons in report.by_site.items():
            set_aside.setdefault(fold(name), Counter()).update(reasons)

    lines = []
    for row, site in enumerate(tree.sites):
        last = np.flatnonzero(observed[row])[-1:]
        status = f"complete through {days.dates[last[0]]}" if len(last) else "no complete day"
        if stale[row] > found.inactive_after_days:
            status += "; inactive, so left out of forecasts"
        lines.append(f"{tree.label(site)}: {status}")
        marked = {label: daily.state[row] == state for state, label in _FAULTS.items()}
        marked["daily and hourly sources disagree (hours are used)"] = disagree[row]
        lines += [
            f"  {label}: {_spans(on, found.first)}" for label, on in marked.items() if on.any()
        ]
        lines += [
            f"  level shift on {days.dates[shift.day]}: {shift.factor - 1:+.0%}"
            for shift in shifts
            if shift.site == row
        ]
        reasons = set_aside.get(fold(site[-1]), {})
        lines += [f"  rows set aside, {reason}: {count:,}" for reason, count in reasons.items()]
    return lines


def date_option(found: Record, today: date) -> str:
    """What `run` needs to be told when the data is not current."""
    return f" --date {found.end}" if found.end < today - timedelta(7) else ""


def _spans(marked: Bools, first: date) -> str:
    """How many days are marked, and their latest three runs."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    runs = [
        (first + timedelta(int(start)), first + timedelta(int(end) - 1)) for start, end in edges
    ]
    shown = ", ".join(f"{a}" if a == b else f"{a} to {b}" for a, b in runs[-3:])
    count = int(marked.sum())
    return f"{count} day{'s' * (count > 1)} ({'latest ' * (len(runs) > 3)}{shown})"
