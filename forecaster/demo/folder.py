"""A generated network as a folder that a user could have made: data, roster and settings."""

import shutil
from datetime import date
from hashlib import sha256
from pathlib import Path

import polars as pl

from forecaster.core.calendar import DAY_NAMES
from forecaster.demo.network import CALENDAR, Network, generate
from forecaster.errors import InputError
from forecaster.progress import log
from forecaster.templating import render

_FILES = ("forecaster.toml", "visits.csv", "roster.csv", "events.csv")
_SOURCE = {
    "name": "visits",
    "path": "visits.csv",
    "kind": "visits",
    "time": ["arrival"],
    "departure": ["departure"],
    "columns": {key: key for key in ("region", "site", "triage")},
}
# Heads for each shift and role: so many, and a share of the site's daily arrivals.
_STAFF = (
    ("day", "nurse", 4.4, 0.071),
    ("night", "nurse", 4.4, 0.071),
    ("day", "doctor", 1.8, 0.039),
    ("night", "doctor", 1.8, 0.035),
)
_CHOSEN = vars(CALENDAR) | {
    "name": "Demo network",
    "notice": "Generated data: these hospitals and patients are made up.",
    "levels": ["region", "site"],
    "category": "triage",
    "triage_scale": "manchester",
    "events": "events.csv",
    "roster": "roster.csv",
}


def write(folder: Path, sites: int, days: int, seed: int, today: date) -> Path:
    """Returns the settings file. A folder with anything but an unedited demo in it is refused."""
    path, marker = folder / "forecaster.toml", folder / ".generated"
    if folder.exists() and any(folder.iterdir()):
        if not marker.exists() or marker.read_text() != _digest(folder):
            raise InputError(
                f"{folder} holds files that the demo did not write, or that were edited. Name a new"
                " folder: forecaster demo FOLDER."
            )
        for made in ("store", "output"):
            shutil.rmtree(folder / made, ignore_errors=True)
    log.info("Generating %d sites with %d days of visits", sites, days)
    network = generate(sites, days, seed, today)
    folder.mkdir(parents=True, exist_ok=True)
    network.visits.write_csv(folder / "visits.csv", datetime_format="%Y-%m-%d %H:%M")
    _roster(network).write_csv(folder / "roster.csv")
    closures = [("closure", c.site, c.first, c.last, "Rewiring") for c in network.closures]
    events = pl.DataFrame(closures, ["kind", "place", "first", "last", "name"], orient="row")
    events.write_csv(folder / "events.csv")
    text = render("forecaster.toml.j2", chosen=_CHOSEN, sources=[_SOURCE], aliases={})
    path.write_text(text, encoding="utf-8")
    marker.write_text(_digest(folder))
    return path


def _digest(folder: Path) -> str:
    files = (folder / name for name in _FILES)
    return sha256(b"".join(file.read_bytes() for file in files if file.exists())).hexdigest()


def _roster(network: Network) -> pl.DataFrame:
    """A weekly pattern by rule of thumb, which is sometimes a nurse or two short."""
    rows = [
        (site.name, weekday, shift, role, round(fixed + site.daily_arrivals * share * busier))
        for site in network.sites
        for weekday, busier in zip(DAY_NAMES, (1.1, 1.05, 1, 1, 1, 0.97, 1), strict=True)
        for shift, role, fixed, share in _STAFF
    ]
    return pl.DataFrame(rows, ["site", "date", "shift", "role", "heads"], orient="row")
