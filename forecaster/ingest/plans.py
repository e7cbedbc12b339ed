"""The sites table and the events file."""

import re
from dataclasses import dataclass
from datetime import date, time
from difflib import get_close_matches

import numpy as np
import polars as pl

from forecaster.core.calendar import DAY_NUMBERS, Calendar
from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.core.plans import EVENT_KINDS, Event, SiteFacts
from forecaster.errors import InputError, suggestion
from forecaster.ingest import files, names, numbers, times
from forecaster.ingest.table import Table
from forecaster.settings import Settings

_SPAN = re.compile(
    r"(?:([a-z]+)(?: ?- ?([a-z]+))? )?(\d\d?)(?:[:.](\d\d))? ?- ?(\d\d?)(?:[:.](\d\d))?"
)


@dataclass(frozen=True)
class SiteRow:
    """`parents` has the levels above the site that the table gives."""

    where: str
    parents: dict[str, str]
    facts: SiteFacts


def read_sites(settings: Settings) -> dict[str, SiteRow]:
    """By the folded name of the site."""
    if settings.sites is None:
        return {}
    table = files.read_table(settings.sites)
    *upper, site_level = settings.levels
    _check_headers(table, (*settings.levels, "type", "holidays", "open"))
    parents = {level: names.tidy(table.optional(level)) for level in upper}
    columns = (
        names.tidy(table.text(site_level)),
        *map(table.optional, ("type", "holidays", "open")),
    )
    rows: dict[str, SiteRow] = {}
    for i, (where, site, kind, holidays, opening) in enumerate(
        zip(table.places(), *columns, strict=True)
    ):
        if site is None or fold(site) in rows:
            raise InputError(f"{where}: the {site_level} is blank or repeated. Give each one row.")
        facts = SiteFacts(
            fold(kind or ""), _calendar(holidays, settings, where), _opening(opening, where)
        )
        rows[fold(site)] = SiteRow(
            where, {level: p[i] for level, p in parents.items() if p[i]}, facts
        )
    return rows


def read_events(settings: Settings, tree: Hierarchy) -> tuple[Event, ...]:
    if settings.events is None:
        return ()
    table = files.read_table(settings.events, may_be_empty=True)
    _check_headers(table, ("kind", "place", "first", "last", "name", "percent"))
    first, last = read_dates(table, ("first", "last"), settings)
    percents = numbers.measurements(table.optional("percent").str.strip_suffix("%"))
    kinds, places, labels, lasts = (
        names.tidy(table.optional(c)) for c in ("kind", "place", "name", "last")
    )
    events = []
    for i, where in enumerate(table.places()):
        kind, start, end = fold(kinds[i] or ""), first[i], last[i] if lasts[i] else first[i]
        if kind not in EVENT_KINDS:
            raise InputError(
                f"{where}, column 'kind': {kind!r} is unknown. {suggestion(kind, EVENT_KINDS)}"
            )
        if start is None or end is None or end < start:
            raise InputError(
                f"{where}: `first` and `last` must be whole days like 2024-03-31, in order."
            )
        if kind in ("event", "adjust") and not labels[i]:
            raise InputError(f"{where}, column 'name': give the event's name, or the reason.")
        percent = percents[i]
        # A spreadsheet saves 15% as 0.15.
        if kind == "adjust" and (percent is None or not 1 <= abs(percent) <= 500 or percent < -100):
            raise InputError(f"{where}, column 'percent': write a plain number such as 15 or -20.")
        if kind != "adjust" and percent is not None:
            raise InputError(f"{where}, column 'percent': only the kind 'adjust' takes one.")
        place = find_place(tree, places[i], settings, where) if places[i] else ()
        events.append(Event(kind, place, start, end, labels[i] or "", percent or 0))
    return tuple(events)


def read_dates(
    table: Table, headers: tuple[str, ...], settings: Settings
) -> list[list[date | None]]:
    """Whole days, None elsewhere. The columns prove their order of day and month together."""
    text = pl.concat(table.optional(header) for header in headers)
    wall = times.parse(text, settings.date_order, f"{table.name}, column {headers[0]!r}")["wall"]
    days = [moment.date() if moment and moment.time() == time() else None for moment in wall]
    return [days[i * len(table) : (i + 1) * len(table)] for i in range(len(headers))]


def find_place(
    tree: Hierarchy, name: str, settings: Settings, where: str, site: bool = False
) -> Node:
    """The place that goes by `name`, or by "North / General". Of a site and a region, the site."""
    places = tree.sites if site else tree.nodes[1 : tree.site_rows.stop]
    wanted = fold(names.renames(tree.levels[-1], settings).get(fold(name), name))
    found = [place for place in places if wanted in (fold(place[-1]), fold(" / ".join(place)))]
    found = [place for place in found if len(place) == len(found[-1])]
    if len(found) != 1:
        hint = suggestion(name, (tree.label(place) for place in found or places))
        raise InputError(
            f"{where}: {name!r} is not one {'site' if site else 'place'} in the data. {hint}"
        )
    return found[0]


def _check_headers(table: Table, known: tuple[str, ...]) -> None:
    """Other columns are ignored, but not one that looks like a misspelling or a near miss."""
    for header in table.headers:
        meant = [name for name in known if not table.has(name)]
        if fold(header) not in known and (near := get_close_matches(fold(header), meant, 1, 0.45)):
            raise InputError(
                f"{table.name} has a column {header!r}. Did you mean {near[0]!r}? Rename it."
            )


def _calendar(code: str | None, settings: Settings, where: str) -> Calendar | None:
    if code is None:
        return None
    country, _, subdivision = code.upper().rpartition("-")
    try:
        return Calendar(country or settings.country, subdivision or None, settings.timezone)
    except InputError as error:
        raise InputError(f"{where}, column 'holidays': {error}") from None


def _opening(text: str | None, where: str) -> frozenset[int] | None:
    """The hours of the week, from Monday 00:00, in any part of which the site is open."""
    if text is None or fold(text) in ("24h", "24/7", "always"):
        return None
    hours: set[int] = set()
    for part in re.split(r" ?[;,] ?", fold(text).replace("\u2013", "-")):
        span = _SPAN.fullmatch(part)
        days = (
            [DAY_NUMBERS.get(name) for name in (span[1] or "mon", span[2] or span[1] or "sun")]
            if span
            else []
        )
        if not span or days[0] is None or days[1] is None or max(int(span[3]), int(span[5])) > 24:
            raise InputError(
                f"{where}, column 'open': write 08:00-22:00, or Mon-Fri 8-20; Sat 9-17."
            )
        start, end = int(span[3]), int(span[5]) + (int(span[6] or 0) > 0)
        for day in days[0] + np.arange((days[1] - days[0]) % 7 + 1):
            hours.update(int(24 * day + start + n) % 168 for n in range((end - start) % 24 or 24))
    return frozenset(hours)
