"""What is known ahead about places: their events, holidays and opening hours."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np

from forecaster.core.arrays import Bools, Floats
from forecaster.core.calendar import Calendar, Days, Hours
from forecaster.core.hierarchy import Hierarchy, Node

EVENT_KINDS = ("closure", "ignore", "adjust", "event")


@dataclass(frozen=True)
class Event:
    """It holds for every site under `place`, from `first` to `last` inclusive."""

    kind: str
    place: Node
    first: date
    last: date
    name: str = ""
    percent: float = 0

    def cells(self, hierarchy: Hierarchy, days: Days) -> tuple[slice, slice]:
        """Its part of an array of (sites, days)."""
        first, end = (self.first - days.first).days, (self.last - days.first).days + 1
        return hierarchy.sites_under(self.place), slice(max(first, 0), max(end, 0))


@dataclass(frozen=True)
class SiteFacts:
    """`open_hours` count from Monday 00:00. None means the network's calendar, and always open."""

    type: str = ""
    calendar: Calendar | None = None
    open_hours: frozenset[int] | None = None


@dataclass(frozen=True)
class Plans:
    events: tuple[Event, ...] = ()
    sites: dict[Node, SiteFacts] = field(default_factory=dict)

    def of(self, site: Node) -> SiteFacts:
        return self.sites.get(site, SiteFacts())

    def during(self, kind: str, hierarchy: Hierarchy, days: Days, name: str | None = None) -> Bools:
        """(sites, days) with an event of this kind, and if given, of this name."""
        marked = np.zeros((len(hierarchy.sites), len(days)), bool)
        for event in self.events:
            if event.kind == kind and name in (None, event.name.lower()):
                marked[event.cells(hierarchy, days)] = True
        return marked

    def closed_days(self, hierarchy: Hierarchy, days: Days) -> Bools:
        """(sites, days) of closures, and of weekdays with no opening hours."""
        return self.days_off(hierarchy, days) | self.during("closure", hierarchy, days)

    def days_off(self, hierarchy: Hierarchy, days: Days) -> Bools:
        """(sites, days) of the weekdays with no opening hours."""
        return np.asarray(self._week(hierarchy).sum(axis=2)[:, days.weekday] == 0)

    def closed_hours(self, hierarchy: Hierarchy, days: Days, hours: Hours) -> Bools:
        """(sites, hours)."""
        shut = ~self._week(hierarchy)[:, days.weekday[hours.day], hours.clock]
        return np.asarray(shut | self.closed_days(hierarchy, days)[:, hours.day])

    def adjustments(self, hierarchy: Hierarchy, days: Days) -> Floats:
        """(sites, days) of the factors by which people have overruled the models."""
        factors = np.ones((len(hierarchy.sites), len(days)))
        for event in self.events:
            if event.kind == "adjust":
                factors[event.cells(hierarchy, days)] *= 1 + event.percent / 100
        return factors

    def _week(self, hierarchy: Hierarchy) -> Bools:
        week = np.ones((len(hierarchy.sites), 168), bool)
        for row, site in enumerate(hierarchy.sites):
            if (hours := self.of(site).open_hours) is not None:
                week[row] = np.isin(np.arange(168), list(hours))
        return week.reshape(-1, 7, 24)
