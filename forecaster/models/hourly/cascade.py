"""H2SDF: TimesNet on the total, a Transformer across the sites, then trees for each series.

The hours are cut into three periods, and each layer trains on its own. So the forecasts that a
layer learns from are out of sample for the layers above it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.models.hourly import features, networks, trees
from forecaster.models.hourly.learner import Learner, two_phases
from forecaster.models.hourly.panel import LEADS, Examples, Panel, draw_leads
from forecaster.models.neural import across_sites, timesnet
from forecaster.models.protocol import Context, State

PERIODS = ((0, 0.4), (0.4, 0.75), (0.75, 1))
TOTAL_BATCH, TOTAL_LEADS, TOTAL_RATE = 24, 32, 0.01
SITE_BATCH_TOKENS, SITE_RATE = 512, 0.005
SITE_LOOKBACK_HOURS = 24
# The total is forecast afresh at this many issue times in each lower layer's period.
ISSUES = 600
TREE_ROWS = 3000
_TREE_OPTIONS = {"num_iterations": 100, "max_depth": 6, "num_leaves": 12, "min_data_in_leaf": 50}


class Cascade(Learner):
    @classmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State:
        layers = _Layers(panel, context, {"sites": _names(panel)})
        same_sites = previous and np.array_equal(previous["sites"], layers.state["sites"])
        first, second, third = (panel.period(*shares) for shares in PERIODS)
        layers.state |= networks.fit(layers.total_job(first), panel, first, context, previous)
        if layers.has("sites"):
            start = previous if same_sites else None
            layers.state |= networks.fit(layers.site_job(), panel, second, context, start)
        if layers.has("categories"):
            layers.state |= layers.grow_trees(third)
        return layers.state

    def changes(self, panel: Panel) -> Floats:
        return _Layers(panel, self.context, self.learned).forecast()[panel.nodes]


@dataclass
class _Layers:
    panel: Panel
    context: Context
    state: State

    def __post_init__(self) -> None:
        self._totals: dict[int, Floats] = {}

    def has(self, part: str) -> bool:
        return part not in self.context.hourly.cascade_without

    @cached_property
    def sites(self) -> Ints:
        """As nodes."""
        history = self.panel.history
        return np.flatnonzero(history.has_hours) + int(history.hierarchy.site_rows.start)

    def forecast(self) -> Floats:
        """(nodes, leads) from the issue time. A place between the layers is its sites' sum."""
        panel, tree = self.panel, self.panel.history.hierarchy
        times = panel.ahead(np.zeros(1, int))
        total, sites = self.total(times), self.by_site(times)
        found: Floats = np.zeros((len(tree.nodes), LEADS))
        found[self.sites] = sites.T
        rows = np.arange(len(tree.nodes))[tree.series_rows]
        offset = panel.offset(panel.ahead(rows)).reshape(len(rows), LEADS)
        of_site = found[tree.site_rows][tree.site_of]
        found = ratio(tree.sum_up(offset * of_site), tree.sum_up(offset))
        found[0] = total
        for node, site in self._series() if self.has("categories") else ():
            x, start = self._tree_inputs(node, times, total, sites[:, site])
            found[node] = start + trees.predict(self.state[f"trees.{node}"], x)
        return found

    def total_job(self, hours: range | None = None) -> networks.Job:
        """Its periods are found in the arrivals of `hours`, or come with its weights."""
        panel = self.panel

        def build() -> timesnet.TimesNet:
            counts = panel.counts[0, hours] if hours else np.zeros(timesnet.PAST_HOURS)
            return timesnet.TimesNet(features.SHORT_CALENDAR_FEATURES, timesnet.periods_of(counts))

        def sample(random: np.random.Generator, within: range) -> Examples:
            issue = random.integers(within.start, within.stop, (TOTAL_BATCH, 1))
            lead = draw_leads(random, np.minimum(LEADS, within.stop - issue).repeat(TOTAL_LEADS, 1))
            return Examples(np.zeros_like(lead), np.broadcast_to(issue, lead.shape), lead)

        def inputs(examples: Examples) -> list[np.ndarray]:
            issue = examples.issue[:, :1]
            steps = np.arange(1 - timesnet.PAST_HOURS, LEADS + 1) + 0 * issue
            calendar = features.short_calendar(panel, Examples(0 * steps, issue, steps))
            past = panel.latest(Examples(0 * issue, issue, issue), timesnet.PAST_HOURS)[:, 0]
            return [past, calendar, examples.lead]

        return networks.Job("total.", build, TOTAL_RATE, sample, inputs)

    def total(self, times: Examples) -> Floats:
        """The first layer's forecast at each issue time and lead."""
        if new := sorted(set(times.issue.tolist()) - set(self._totals)):
            issue, lead = np.meshgrid(new, np.arange(1, LEADS + 1), indexing="ij")
            found = self.total_job().run(self.state, Examples(0 * lead, issue, lead))
            self._totals |= dict(zip(new, found, strict=True))
        return np.array(
            [self._totals[i][n - 1] for i, n in zip(times.issue, times.lead, strict=True)]
        )

    def site_job(self) -> networks.Job:
        panel, count = self.panel, len(self.sites)

        def sample(random: np.random.Generator, within: range) -> Examples:
            return self._at_sites(self._times(random, max(SITE_BATCH_TOKENS // count, 8), within))

        def inputs(examples: Examples) -> list[np.ndarray]:
            total = self.total(examples[:, 0]) * self.has("coupling")
            own = [
                panel.latest(examples, SITE_LOOKBACK_HOURS) / SITE_LOOKBACK_HOURS**0.5,
                features.short_calendar(panel, examples),
                features.context(panel, examples),
            ]
            return [np.concatenate(own, axis=-1), total]

        width = SITE_LOOKBACK_HOURS + features.SHORT_CALENDAR_FEATURES + features.CONTEXT_FEATURES
        return networks.Job(
            "sites.", lambda: across_sites.AcrossSites(count, width), SITE_RATE, sample, inputs
        )

    def by_site(self, times: Examples) -> Floats:
        """(times, sites): the second layer's forecast; without it, the total's change."""
        if not self.has("sites"):
            return self.total(times)[:, None].repeat(len(self.sites), axis=1)
        return self.site_job().run(self.state, self._at_sites(times))

    def grow_trees(self, hours: range) -> State:
        random = np.random.default_rng(self.context.seed_for(self.panel.history))
        times = self._times(random, min(TREE_ROWS, len(hours)), hours)
        total, sites = self.total(times), self.by_site(times)
        held_out = times.hour >= np.quantile(times.hour, len(two_phases(hours)[0]) / len(hours))
        options = _TREE_OPTIONS | {"seed": self.context.seed}
        grown = {}
        for node, site in self._series():
            x, start = self._tree_inputs(node, times, total, sites[:, site])
            change, weight = self.panel.outcomes(_at(node, times))
            rows = trees.Rows(x, change - start, weight)
            penalty = self.context.hourly.penalty
            grown[f"trees.{node}"] = trees.grow(rows, held_out, penalty, options)
        return grown

    def _tree_inputs(
        self, node: int, times: Examples, total: Floats, site: Floats
    ) -> tuple[Floats, Floats]:
        """The features, and the forecast that the trees correct."""
        examples, coupled = _at(node, times), self.has("coupling")
        own = [f(self.panel, examples) for f in (features.short_calendar, features.context)]
        return np.column_stack([*own, total * coupled, site * coupled]), site * coupled

    def _series(self) -> list[tuple[int, int]]:
        """Each series with hours as a node, and its site's position in `sites`."""
        tree = self.panel.history.hierarchy
        sites = {node: position for position, node in enumerate(self.sites)}
        above = enumerate(tree.site_of + tree.site_rows.start, tree.series_rows.start)
        return [(node, sites[site]) for node, site in above if site in sites]

    def _times(self, random: np.random.Generator, count: int, hours: range) -> Examples:
        """Examples of the total, at evenly spaced issue times that meet every hour of the day."""
        times = self.panel.sample(random, count, hours, np.zeros(1, int))
        step = next(s for s in range(len(hours) // ISSUES + 1, 99) if s % 2 and s % 3)
        return Examples(times.node, times.issue - (times.issue - hours.start) % step, times.lead)

    def _at_sites(self, times: Examples) -> Examples:
        """(times, sites)."""
        return Examples(*np.broadcast_arrays(self.sites, times.issue[:, None], times.lead[:, None]))


def _at(node: int, times: Examples) -> Examples:
    return Examples(np.full(len(times), node), times.issue, times.lead)


def _names(panel: Panel) -> np.ndarray:
    """The sites with hours, as bytes."""
    history = panel.history
    sites = [
        site for site, has in zip(history.hierarchy.sites, history.has_hours, strict=True) if has
    ]
    return np.frombuffer(repr(sites).encode(), np.uint8)
