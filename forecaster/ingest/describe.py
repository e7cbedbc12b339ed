"""Say what was understood of the sources, in words and as settings."""

import os
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from forecaster.core.health import State
from forecaster.core.record import Record
from forecaster.ingest.detect import Layout
from forecaster.settings import Source
from forecaster.templating import render

_KINDS = {"daily": "daily counts", "hourly": "hourly counts", "visits": "a visit log"}


def settings_text(
    layout: Layout, path: Path, country: str, subdivision: str | None, timezone: str
) -> str:
    """Commented settings for `path`. A source given by a relative path keeps one."""
    folder = path.parent.resolve()
    paths = {
        s.name: str(s.path if s.path.is_absolute() else os.path.relpath(s.path, folder))
        for s in layout.sources
    }
    place = {"country": country, "subdivision": subdivision, "timezone": timezone}
    return render("forecaster.toml.j2", layout=layout, paths=paths, demo=None, **place)


def source(found: Source) -> str:
    roles = {"time": found.time, "count": found.count, "departure": found.departure} | found.columns
    parts = [f"{role} from {column!r}" for role, column in roles.items() if column]
    parts += [f"every row's {key} is {value!r}" for key, value in found.fixed.items()]
    parts += [f"past-only covariate {name!r}" for name in found.covariates]
    return f"{found.path.name} holds {_KINDS[found.kind]}: {', '.join(parts)}."


def record(found: Record) -> list[str]:
    tree = found.hierarchy
    names = [{path[: i + 1] for path in tree.series} for i in range(len(tree.levels))]
    names += [{path[-1:] for path in tree.series}] * bool(tree.category)
    sizes = ", ".join(f"{key} ({len(some)})" for key, some in zip(tree.keys, names, strict=True))
    return [f"Data from {found.first} to {found.end - timedelta(1)}, by {sizes}."]


def health(found: Record) -> list[str]:
    """A line per site: its last complete day, and the days that models will not learn from."""
    daily, _ = found.judged()
    lines = []
    for site, states in zip(found.hierarchy.sites, daily.state, strict=True):
        observed = np.flatnonzero(states == State.OBSERVED)
        parts = ["no complete day"]
        if len(observed):
            parts = [f"complete through {found.first + timedelta(int(observed[-1]))}"]
        for state in (State.MISSING, State.INCOMPLETE, State.SUSPECT):
            if len(days := np.flatnonzero(states == state)):
                latest = found.first + timedelta(int(days[-1]))
                parts.append(f"days {state.name.lower()}: {len(days)} (latest {latest})")
        lines.append(f"{found.hierarchy.label(site)}: {'; '.join(parts)}")
    return lines


def date_option(found: Record, today: date) -> str:
    """What `run` needs to be told when the data is not current."""
    return f" --date {found.end}" if found.end < today - timedelta(7) else ""
