"""A history as HierSTT's tensors."""

import zlib
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.hierarchy import fold
from forecaster.core.history import History
from forecaster.models import level
from forecaster.models.neural.windows import Panel
from forecaster.models.structural import Structural

# The unit of log counts in windows that are centred on their own mean.
LOG_UNIT = 0.1
MAX_CATEGORIES = 8


@dataclass(frozen=True)
class Inputs:
    """`basis` is the forecast to correct. Without one, the network reads plain log counts."""

    history: History
    horizon: int
    basis: Structural | None
    device: torch.device

    @property
    def places(self) -> slice:
        """The nodes to forecast. Those above the deepest lone one are that one again."""
        tree = self.history.hierarchy
        alone = np.bincount(tree.depth)[: len(tree.levels) + 1] == 1
        return slice(int(alone.sum()) - 1, tree.site_rows.stop)

    def checksum(self) -> int:
        """Changes with the places, or with what the features mean."""
        history = self.history
        layout = (history.hierarchy.series, self._site_types(), self.basis is None)
        return zlib.crc32(
            repr((layout, [(c.name, c.known_ahead) for c in history.covariates])).lower().encode()
        )

    def levels(self, issues: Ints) -> torch.Tensor | None:
        """(issues, places, horizon): the log level that the basis forecasts from each issue."""
        if self.basis is None:
            return None
        signals = self.history.once(level.signals, self.basis.calendar).of(slice(self.places.stop))
        eves, leads = (
            np.repeat(issues - 1, self.horizon),
            np.tile(np.arange(self.horizon) + 1, len(issues)),
        )
        found = level.predict(self.history, signals, self.basis.coefficients, eves, leads)
        found = found.reshape(len(found), len(issues), self.horizon)
        return self._tensor(np.log1p(found[self.places]).transpose(1, 0, 2))

    def panel(self) -> Panel:
        history, tree, places = self.history, self.history.hierarchy, self.places
        past, length = len(history.days), len(history.days) + self.horizon
        days = history.calendar.days(history.days.first, length)
        eve = history.calendar.days(history.days.first - timedelta(1), length)
        logs = np.log1p(history.filled[places])
        factors = (
            self.basis.calendar.factors(history, self.horizon)
            if self.basis
            else np.ones((len(tree.nodes), length))
        )
        observed = [c.standard(tree, past, past) for c in history.covariates if not c.known_ahead]
        observed += self._category_mix()
        known = [c.standard(tree, past, length) for c in history.covariates if c.known_ahead]
        types = np.array([history.plans.of(site).type for site in tree.sites])
        by_site = [history.plans.closed_days(tree, days)]
        by_site += [
            np.repeat((types == kind)[:, None], length, axis=1) for kind in self._site_types()
        ]
        if (events := history.plans.during("event", tree, days)).any() and not self.basis:
            by_site.append(events)
        members = tree.sum_up(np.ones((len(tree.series), 1)))
        known += [tree.sum_up(marked[tree.site_of].astype(float)) / members for marked in by_site]

        low, middle, high = np.percentile(logs, [25, 50, 75], axis=1, keepdims=True)
        # The basis has the season already; a month to learn it by again invites overfitting.
        month = 0 * days.month if self.basis else days.month - 1
        calendar = np.column_stack([days.weekday, month, days.is_holiday + 2 * eve.is_holiday])
        depths = range(int(tree.depth[places.start]), len(tree.levels) + 1)
        lineage = [
            [tree.index[place[:d]] - places.start for place in tree.nodes[places]] for d in depths
        ]
        return Panel(
            logs=self._days(logs),
            effects=self._days(np.log(factors[places])),
            weight=self._days(history.weight[places]),
            observed=self._days(
                np.stack(observed, -1)[places] if observed else np.zeros((*logs.shape, 0))
            ),
            known=self._days(np.stack(known, -1)[places]),
            calendar=torch.tensor(calendar, device=self.device),
            centre=None if self.basis else self._tensor(middle),
            unit=self._tensor(
                np.full_like(middle, LOG_UNIT) if self.basis else (high - low).clip(0.02)
            ),
            ancestors=torch.tensor(lineage, device=self.device),
            depths=tuple(
                slice(tree.at(d).start - places.start, tree.at(d).stop - places.start)
                for d in depths
            ),
        )

    def _site_types(self) -> list[str]:
        history = self.history
        return sorted({history.plans.of(site).type for site in history.hierarchy.sites} - {""})

    def _category_mix(self) -> list[Floats]:
        """Each category's share of each node's day, less its usual share."""
        tree, counts = self.history.hierarchy, self.history.filled
        names = np.array([fold(path[-1]) for path in tree.series])
        mixes = []
        for name in np.unique(names)[:MAX_CATEGORIES] if tree.category else ():
            share = ratio(tree.sum_up(counts[tree.series_rows] * (names == name)[:, None]), counts)
            mixes.append(10 * (share - share.mean(axis=1, keepdims=True)))
        return mixes

    def _days(self, values: Floats) -> torch.Tensor:
        """Padded with zeros through the horizon."""
        padding = [(0, 0)] * values.ndim
        padding[1] = (0, len(self.history.days) + self.horizon - values.shape[1])
        return self._tensor(np.pad(values, padding))

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
