"""Each node's hours as relative misses of an offset, and the examples cut from them.

Hours are counted by the wall clock, 24 to a day, so a lag of 24 is always the same time of day.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio, sum_behind
from forecaster.core.calendar import Days
from forecaster.core.history import History
from forecaster.models import hour_profile
from forecaster.models.structural import Structural

LEADS = 168
# The longest lag is 723 hours, and the last lead of an issue late in the day is on its eighth day.
LAG_DAYS, AHEAD_DAYS = 31, 8
PROFILE_EVERY_DAYS = 28
MEAN_HALF_LIFE_DAYS = 28
# Relative variance of an hour's rate, beyond count noise. A miss among few arrivals says little,
# so misses of the structural forecast are shrunk as this implies.
NOISE = 1 / 30


@dataclass(frozen=True)
class Examples:
    """`issue` is the first hour not known, and a `lead` of 1 is that hour."""

    node: Ints
    issue: Ints
    lead: Ints

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, rows: Any) -> "Examples":
        return Examples(self.node[rows], self.issue[rows], self.lead[rows])

    @property
    def hour(self) -> Ints:
        return self.issue + self.lead - 1


@dataclass(frozen=True)
class Panel:
    """Hours from some midnight to eight days past the issue day's start; `now` is the issue time.

    The offset of an hour is `daily` (nodes, issue day, days ahead) times `shares` (nodes, hours).
    `counts` is zero where nothing was observed, and `seen` is the share of the offset that was.
    `misses` are those of the offset as of each day's morning, scaled to about one; zero is usual.
    """

    history: History
    now: int
    daily: Floats
    shares: Floats
    counts: Floats
    seen: Floats
    misses: Floats

    @classmethod
    def of(cls, history: History, structural: Structural | None, days: int) -> "Panel":
        """The last `days`. With no `structural`, the offset is only each node's running mean."""
        tree = history.hierarchy
        days = min(days, len(history.days) - 1)
        daily, shares = _offset(history, structural, days)
        actual: Floats = np.full((len(tree.series), days + AHEAD_DAYS, 24), np.nan, np.float32)
        actual[:, : days + 1] = history.by_clock(days)
        actual[:, :days] *= history.to_present_size[:, -days:, None]
        actual = actual.reshape(len(actual), -1)
        by_day = np.hstack([daily[..., 0], daily[:, -1, 1:]])
        offset = (by_day.repeat(24, axis=1) * shares)[tree.series_rows]
        counts, expected = (tree.sum_up(np.where(actual >= 0, v, 0)) for v in (actual, offset))
        prior, scale = (1 / NOISE, 10) if structural else (0.5, 2)
        misses = (scale * (counts - expected) / (expected + prior)).clip(-8, 8)
        now = 24 * days + history.now.hour
        return cls(
            history, now, daily, shares, counts, ratio(expected, tree.sum_up(offset)), misses
        )

    @cached_property
    def nodes(self) -> Ints:
        """Those with a site that has hours."""
        return np.flatnonzero(~self.history.hierarchy.wholly_in(~self.history.has_hours))

    @cached_property
    def calendars(self) -> list[tuple[list[int], Days]]:
        """Each calendar's nodes, and its days."""
        first = self.history.issue - timedelta(self.now // 24)
        days = self.shares.shape[1] // 24
        return [(nodes, c.days(first, days)) for c, nodes in self.history.calendars.items()]

    @cached_property
    def running_misses(self) -> Floats:
        """(nodes, hours + 1): the sum of `misses` before each hour."""
        return np.pad(np.cumsum(self.misses, axis=1), [(0, 0), (1, 0)])

    def period(self, start: float = 0, end: float = 1) -> range:
        """A part of the hours that have all their lags, by its shares of the whole."""
        first = 24 * LAG_DAYS
        return range(*(first + round(share * (self.now - first)) for share in (start, end)))

    def sample(
        self, random: np.random.Generator, count: int, hours: range, nodes: Ints | None = None
    ) -> Examples:
        """Examples whose issue time and outcome are both in `hours`."""
        lead = draw_leads(random, np.full(count, min(LEADS, len(hours) // 2)))
        issue = random.integers(hours.start, hours.stop - lead + 1)
        return Examples(random.choice(self.nodes if nodes is None else nodes, count), issue, lead)

    def ahead(self, nodes: Ints) -> Examples:
        """Every lead from the issue time, node by node."""
        leads = np.tile(np.arange(1, LEADS + 1), len(nodes))
        return Examples(nodes.repeat(LEADS), np.full(len(leads), self.now), leads)

    def at_every_lead(self, forecast: Callable[[Examples], Floats]) -> Floats:
        """(`nodes`, leads) from the issue time. Taking few nodes at once bounds memory."""
        parts = np.array_split(self.nodes, len(self.nodes) // 64 + 1)
        return np.concatenate([forecast(self.ahead(nodes)) for nodes in parts]).reshape(-1, LEADS)

    def offset(self, examples: Examples) -> Floats:
        day, hour = examples.issue // 24, examples.hour
        daily: Floats = self.daily[examples.node, day, hour // 24 - day]
        return np.asarray(daily * self.shares[examples.node, hour])

    def outcomes(self, examples: Examples) -> tuple[Floats, Floats]:
        """Each count's relative change from its offset, and the precision of that."""
        expected = self.offset(examples) * self.seen[examples.node, examples.hour]
        change = ratio(self.counts[examples.node, examples.hour], expected, 1.0) - 1
        return change, expected / (1 + NOISE * expected)

    def latest(self, examples: Examples, hours: int) -> Floats:
        """(..., hours): the misses before each issue time, oldest first."""
        before = examples.issue[..., None] - np.arange(hours, 0, -1)
        return np.asarray(self.misses[examples.node[..., None], before])


def draw_leads(random: np.random.Generator, longest: Ints) -> Ints:
    """Evenly on a log scale, as the latest hours say most about the nearest."""
    return np.asarray(np.exp(random.uniform(0, np.log(longest + 1))).astype(int))


def _offset(history: History, structural: Structural | None, days: int) -> tuple[Floats, Floats]:
    """`Panel.daily` and `Panel.shares`, each from what was known before its day."""
    nodes, end = len(history.hierarchy.nodes), len(history.days)
    eves = np.arange(end - days - 1, end)
    if structural is None:
        total, seen = (
            sum_behind(v * history.weight, MEAN_HALF_LIFE_DAYS)[:, eves, None]
            for v in (history.filled, 1)
        )
        daily = ratio(total, seen).repeat(AHEAD_DAYS, axis=2).astype(np.float32)
        return daily, np.full((nodes, 24 * (days + AHEAD_DAYS)), 1 / 24, np.float32)

    leads = np.tile(np.arange(1, AHEAD_DAYS + 1), len(eves))
    daily = structural.daily(history, eves.repeat(AHEAD_DAYS), leads)
    # Today's profile suits today's season. Earlier days have the profile of their own time.
    starts = range(end - days, end - LAG_DAYS, PROFILE_EVERY_DAYS)
    assert structural.profile is not None
    profiles = np.array(
        [*(hour_profile.as_of(history, starts) if starts else ()), structural.profile], np.float32
    )
    day = np.arange(end - days, end + AHEAD_DAYS)
    block = np.minimum((day - day[0]) // PROFILE_EVERY_DAYS, len(starts))
    kind = hour_profile.acts_like(history, AHEAD_DAYS)[:, day]
    shares = profiles[block, np.arange(nodes)[:, None], kind]
    shares[:, days:] *= hour_profile.holiday_shapes(history, structural.profile, AHEAD_DAYS)
    shares[:, days:] /= shares[:, days:].sum(axis=-1, keepdims=True)
    return daily.reshape(nodes, len(eves), -1).astype(np.float32), shares.reshape(nodes, -1)
