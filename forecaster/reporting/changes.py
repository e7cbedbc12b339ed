"""What has changed since the last report."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.reporting.as_issued import by_site, site_key
from forecaster.staffing.outlook import Outlook
from forecaster.staffing.planner import UNCOVERED
from forecaster.store.issued import Issue
from forecaster.templating import counted, day

# A smaller change in a week's arrivals is called none.
NOTABLE_SHARE = 0.02
MOST_SHIFTS = 4
Row = dict[str, Any]


@dataclass(frozen=True)
class Changes:
    outlook: Outlook
    last: Issue

    def lines(self, sites: list[int], shifts: list[Row]) -> list[str]:
        """For these sites, and their `shifts` of the next seven days."""
        pairs = [(row, self._then(row)) for row in shifts if row["short"] is not None]
        changed = [
            (row, then)
            for row, then in (*pairs, *self._now_covered(sites, shifts))
            if then and (then["short"] or 0) != row["short"]
        ]
        if not changed:
            found = ["No shortfall has changed on the shifts that it covered."] if pairs else []
        elif len(sites) > 1:
            found = _summary(changed)
        else:
            changed.sort(key=lambda pair: pair[0]["start"])
            found = [self._shift(*pair) for pair in changed[:MOST_SHIFTS]]
            if more := len(changed[MOST_SHIFTS:]):
                found.append(f"The shortfall changed on {counted(more, 'other shift')}.")
        return [*self._arrivals(sites), *found]

    def _arrivals(self, sites: list[int]) -> list[str]:
        ago = (self.outlook.history.issue - self.last.date).days
        then = self._means[sites, ago : ago + 7]
        now = self._by_site[sites, : then.shape[1]]
        was, expected = np.nansum(then), now[np.isfinite(then)].sum()
        if not was:
            return []
        days, change = counted(then.shape[1], "day"), expected / was - 1
        if abs(change) < NOTABLE_SHARE:
            return [f"Expected arrivals over the next {days} are about the same."]
        way = "up" if change > 0 else "down"
        return [
            f"Expected arrivals over the next {days} are {way} {abs(change):.0%},"
            f" by {abs(expected - was):,.0f}."
        ]

    def _shift(self, row: Row, then: Row) -> str:
        assert self.outlook.staffing
        rules = self.outlook.staffing.rules[self._site(row)]
        when, role = f"{day(row['date'])}, {row['shift']}", row["role"]
        if not row["short"]:
            return f"{when}: no longer short of {rules.plural(role)} (was {then['short']} short)."
        was = "not on the roster" if then["short"] is None else f"{then['short'] or 'not'} short"
        return f"{when}: now {rules.heads(row['short'], role)} short (was {was})."

    def _site(self, row: Row) -> tuple[str, ...]:
        return tuple(row[level] for level in self.outlook.history.hierarchy.levels)

    def _then(self, row: Row) -> Row | None:
        """The last report's row for the same shift, or its worst for the same uncovered hours."""
        site = site_key(self._site(row))
        if row["shift"] != UNCOVERED:
            return self._shifts.get((site, row["start"].timestamp(), row["shift"], row["role"]))
        if row["start"] <= self.outlook.history.now or row["start"] > self._last_start:
            return None
        same = [then for then in self._uncovered[site] if _overlap(row, then)]
        return max(same, key=lambda then: then["short"], default={"short": 0})

    def _now_covered(self, sites: list[int], shifts: list[Row]) -> Iterator[tuple[Row, Row]]:
        """The last report's uncovered hours that this one's `shifts` span, and no longer have."""
        tree, now = self.outlook.history.hierarchy, self.outlook.history.now
        last = max((row["start"] for row in shifts), default=now)
        still = defaultdict(list)
        for row in shifts:
            if row["shift"] == UNCOVERED:
                still[self._site(row)].append(row)
        for site in (tree.sites[position] for position in sites):
            for then in self._uncovered[site_key(site)]:
                if now <= then["start"] <= last and not any(_overlap(r, then) for r in still[site]):
                    yield then | dict(zip(tree.levels, site, strict=True)) | {"short": 0}, then

    @cached_property
    def _uncovered(self) -> dict[str, list[Row]]:
        """By site."""
        found = defaultdict(list)
        for row in self._shifts.values():
            if row["shift"] == UNCOVERED:
                found[row["site"]].append(row)
        return found

    @cached_property
    def _last_start(self) -> datetime:
        return max(
            (row["start"] for row in self._shifts.values()), default=self.outlook.history.now
        )

    @cached_property
    def _by_site(self) -> Floats:
        return self.outlook.history.hierarchy.by_site(self.outlook.forecast.daily)

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(by_site(self.last, self.outlook.history.hierarchy)[0])

    @cached_property
    def _shifts(self) -> dict[tuple[str, float, str, str], Row]:
        rows = self.last.shifts.to_dicts()
        return {(r["site"], r["start"].timestamp(), r["shift"], r["role"]): r for r in rows}


def _overlap(one: Row, other: Row) -> bool:
    return bool(
        one["role"] == other["role"] and one["start"] < other["end"] and other["start"] < one["end"]
    )


def _summary(changed: list[tuple[Row, Row]]) -> list[str]:
    new = sum(not then["short"] for _, then in changed)
    gone = sum(not row["short"] for row, _ in changed)
    resized = len(changed) - new - gone
    return [f"Shortfalls by shift and role: {new} new, {gone} gone, {resized} changed in size."]
