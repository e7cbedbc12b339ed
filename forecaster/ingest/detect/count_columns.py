"""Which column holds the counts, or which columns they are spread across."""

import re
from typing import Any

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError
from forecaster.ingest import numbers, wide
from forecaster.ingest.detect import vocabulary
from forecaster.ingest.detect.probe import CATEGORIES, NEEDED, Probe
from forecaster.ingest.names import TOTAL
from forecaster.ingest.table import UNDER

Found = dict[str, Any]


def find(probe: Probe, rest: list[str], whole: list[str], mapped: set[str]) -> Found:
    """`rest` are the headers with no use yet, and `whole` those of them that could be counts."""
    named = [header for header in probe.named("count") if header in rest]
    if not probe.given("count") and (
        spread := _across_hours(rest)
        or (not mapped & {*CATEGORIES} and _across_triage(probe, rest))
        or ("site" not in mapped and _across_sites(probe, rest, whole, named))
    ):
        return spread
    count = _one_column(probe, named, whole)
    return {"count": count, "covariates": _covariates(probe, [h for h in rest if h != count])}


def _across_hours(rest: list[str]) -> Found:
    hours = {header: hour for header in rest if (hour := wide.hour_of(header)) is not None}
    if len(hours) < 8:
        return {}
    return {
        "kind": "hourly",
        "across": ["hour"],
        "ignore": [header for header in rest if header not in hours],
        "hour_ending": set(hours.values()) == set(range(1, 25)),
    }


def _across_triage(probe: Probe, rest: list[str]) -> Found:
    names = list(dict.fromkeys(header.rpartition(UNDER)[2] for header in rest))
    levels = {name: level for name in names if (level := vocabulary.triage_level(name))}
    if len(levels) < 2:
        return {}
    others = [name for name in names if name not in levels]
    totals = [n for n in others if fold(n) == "m1" or re.match(TOTAL, vocabulary.words(n))]
    total = next(iter(totals + vocabulary.named(others, "count")), None)
    others = [name for name in others if name != total]
    two_rows = any(UNDER in header for header in rest)
    covariates = [] if two_rows else _covariates(probe, others)
    return {
        "across": ["site", "triage"] if two_rows else ["triage"],
        "total": total,
        "covariates": covariates,
        "ignore": [name for name in others if name not in covariates],
        "aliases": {name: level for name, level in levels.items() if fold(name) != level},
    }


def _across_sites(probe: Probe, rest: list[str], whole: list[str], named: list[str]) -> Found:
    """Several columns of counts are sites, unless one is named like some other measure."""
    total = _total(probe, whole)
    doubtful = {*probe.named("measure", "occupancy"), *named, *(h for h in whole if UNDER in h)} - {
        total
    }
    sites = [header for header in whole if header != total and header not in doubtful]
    if not sites or (
        not probe.hints.across_sites and (len(whole) < 2 or doubtful & {*whole, *named})
    ):
        return {}
    # A named column that is still empty is a site that has yet to open.
    unused = [
        h
        for h in rest
        if h not in sites and (probe.sample.text(h).count() or h.startswith("column "))
    ]
    return {"across": ["site"], "ignore": unused}


def _total(probe: Probe, whole: list[str]) -> str | None:
    """The column that is the sum of the others, or is named as if it were."""
    counts = {header: numbers.counts(probe.sample.text(header)).fill_null(0) for header in whole}
    if len(whole) > 2:
        everything = pl.select(pl.sum_horizontal(counts.values())).to_series()
        for header, values in counts.items():
            if ((2 * values - everything).abs() <= 0.02 * values).sum() > 0.9 * len(values):
                return header
    return next((header for header in whole if re.match(TOTAL, fold(header))), None)


def _one_column(probe: Probe, named: list[str], whole: list[str]) -> str:
    name, occupancy = probe.table.name, probe.named("occupancy")
    likely = [header for header in named if header in whole] or named[:1]
    likely = likely or [h for h in whole if h not in probe.named("occupancy", "measure")]
    if len(likely) == 1:
        return likely[0]
    if likely:
        raise InputError(
            f"{name}: any of {', '.join(map(repr, likely[:10]))} could be the count of arrivals."
            " Say which with --column count=NAME; or pass --across-sites if each is a site's."
        )
    found = f"occupancy in {occupancy[0]!r}" if occupancy else "no column of counts"
    raise InputError(
        f"{name} has dates and {found}, but no arrivals. {NEEDED} Name a column of arrivals with"
        " --column count=NAME, or pass --kind covariates."
    )


def _covariates(probe: Probe, headers: list[str]) -> list[str]:
    return [h for h in headers if h not in probe.named("index") and probe.is_numeric(h)]
