"""Past forecasts beside outcomes at every node, with what each depth's shocks add to a variance."""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Floats, ratio
from forecaster.forecasting.archive import Archive


@dataclass(frozen=True)
class Errors:
    """`past` is the forecast (series, columns) over the `archive`.

    `actual` and `mean` are (nodes, columns), summed over the series for which both are known.
    `loading` adds an axis: the variance that a unit shock variance at each depth gives the node.
    """

    archive: Archive
    past: Floats
    actual: Floats
    mean: Floats
    loading: Floats

    @classmethod
    def of(cls, archive: Archive, past: Floats, hourly: bool = False) -> "Errors":
        tree, known = archive.hierarchy, np.isfinite(archive.actual + past)
        actual, mean = (tree.sum_up(np.where(known, v, 0)) for v in (archive.actual, past))
        loading = np.repeat(mean[..., None] ** 2, tree.depths, axis=-1)
        for depth in range(tree.depths - 1, 0, -1):
            rows = tree.at(depth)
            loading[tree.at(depth - 1), :, depth:] = 0
            np.add.at(loading[..., depth:], tree.parent[rows], loading[rows, :, depth:])
        if tree.category and not hourly:
            # Its daily shocks move patients between categories, and add none to the site.
            rows, sites = tree.series_rows, tree.parent[tree.series_rows]
            share = ratio(mean[rows], mean[sites])
            crowding = ratio(loading[sites, :, -1], mean[sites] ** 2)
            loading[rows, :, -1] *= (1 - 2 * share + crowding).clip(0)
            loading[: rows.start, :, -1] = 0
        return cls(archive, past, actual, mean, loading)

    def of_spans(self, starts: np.ndarray, length: int, hourly: bool = False) -> "Errors":
        """Those of the totals of `length` columns from each marked one."""
        spans = self.archive.spans(starts, length)
        return Errors.of(self.archive.summed(spans), self.past[:, spans].sum(axis=-1), hourly)
