"""Other daily measurements, given at any level."""

from dataclasses import dataclass, replace

import numpy as np

from forecaster.core.arrays import Floats, ratio, resize
from forecaster.core.hierarchy import Hierarchy, Node


@dataclass(frozen=True)
class Covariate:
    """`values` are (places, days) from the record's first day, NaN where not given."""

    name: str
    known_ahead: bool
    places: tuple[Node, ...]
    values: Floats

    def cut(self, days: int) -> "Covariate":
        """As it is known once `days` have passed. Places with nothing known yet are left out."""
        values = self.values if self.known_ahead else resize(self.values, days)
        seen = np.flatnonzero(np.isfinite(values).any(axis=1))
        return replace(self, places=tuple(self.places[row] for row in seen), values=values[seen])

    def by_node(self, tree: Hierarchy, days: int) -> Floats:
        """(nodes, days): a node's own value, else its parent's, else the mean of those below it."""
        found = np.full((len(tree.nodes), days), np.nan)
        for place, values in zip(self.places, resize(self.values, days), strict=True):
            if place in tree.index:
                found[tree.index[place]] = values
        for depth in range(1, tree.depths):
            rows = tree.at(depth)
            found[rows] = np.where(np.isnan(found[rows]), found[tree.parent[rows]], found[rows])
        series = found[tree.series_rows]
        below = ratio(
            tree.sum_up(np.nan_to_num(series)), tree.sum_up(np.isfinite(series) * 1.0), np.nan
        )
        return np.where(np.isnan(found), below, found)

    def standard(self, tree: Hierarchy, past_days: int, days: int) -> Floats:
        """(nodes, days) in standard deviations from each node's past mean; zero where unknown."""
        values = np.ma.masked_invalid(self.by_node(tree, days))
        past = values[:, :past_days]
        scaled = (values - past.mean(axis=1, keepdims=True)) / past.std(axis=1, keepdims=True)
        return np.asarray(scaled.filled(0).clip(-6, 6))
