"""Which series add up to which."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from forecaster.core.arrays import Bools, Floats, Ints

Node = tuple[str, ...]


def fold(name: str) -> str:
    """The form in which two spellings of a name are equal."""
    return " ".join(name.split()).lower()


def sort_key(node: Node) -> Node:
    return tuple(fold(name) for name in node)


@dataclass(frozen=True)
class Hierarchy:
    """A tree whose nodes are paths of names; the total is the empty path.

    `series` are the bottom nodes, sorted. A site is a node of the last level, and has one series
    per category. Nodes are ordered by depth, so the total comes first and the series last.
    """

    levels: tuple[str, ...]
    category: str | None
    series: tuple[Node, ...]

    @classmethod
    def of(cls, levels: Node, category: str | None, series: Iterable[Node]) -> "Hierarchy":
        return cls(levels, category, tuple(sorted(set(series), key=sort_key)))

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.levels, self.category) if self.category else self.levels

    @property
    def depths(self) -> int:
        """How many depths there are, the total's included."""
        return len(self.keys) + 1

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        paths = (path[:depth] for depth in range(self.depths) for path in self.series)
        return tuple(dict.fromkeys(paths))

    @cached_property
    def index(self) -> dict[Node, int]:
        return {node: row for row, node in enumerate(self.nodes)}

    @cached_property
    def depth(self) -> Ints:
        return np.array([len(node) for node in self.nodes])

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; the total is its own."""
        return np.array([self.index[node[:-1]] for node in self.nodes])

    def at(self, depth: int) -> slice:
        """The rows of the nodes at one depth."""
        return slice(*(int(row) for row in np.searchsorted(self.depth, [depth, depth + 1])))

    @property
    def site_rows(self) -> slice:
        return self.at(len(self.levels))

    @property
    def series_rows(self) -> slice:
        return self.at(len(self.keys))

    @property
    def sites(self) -> tuple[Node, ...]:
        return self.nodes[self.site_rows]

    @cached_property
    def ancestors(self) -> Ints:
        """(depths, series): the node above each series at each depth."""
        return np.array(
            [[self.index[path[:depth]] for path in self.series] for depth in range(self.depths)]
        )

    @cached_property
    def site_of(self) -> Ints:
        """Each series' position in `sites`."""
        return np.asarray(self.ancestors[len(self.levels)] - self.site_rows.start)

    def sites_under(self, place: Node) -> slice:
        """Positions in `sites`; none for a place that is not in the tree."""
        if place not in self.index:
            return slice(0, 0)
        row = self.index[place]
        first, end = np.searchsorted(self.ancestors[len(place)], [row, row + 1])
        return slice(int(self.site_of[first]), int(self.site_of[end - 1]) + 1)

    def series_of(self, site: int) -> slice:
        return slice(*(int(row) for row in np.searchsorted(self.site_of, [site, site + 1])))

    @cached_property
    def summing(self) -> sparse.csr_array:
        """(nodes, series): 1 where a series is part of a node."""
        rows = self.ancestors.ravel()
        columns = np.tile(np.arange(len(self.series)), self.depths)
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)))

    def sum_up(self, by_series: Floats) -> Floats:
        """(series, ...) to (nodes, ...)."""
        flat = self.summing @ by_series.reshape(len(self.series), -1)
        return np.asarray(flat).reshape(len(self.nodes), *by_series.shape[1:])

    def by_site(self, by_series: Floats) -> Floats:
        """(series, times) to (sites, times)."""
        return np.asarray(self.summing[self.site_rows] @ by_series)

    def wholly_in(self, sites: Bools) -> Bools:
        """The nodes that have no series outside the marked sites."""
        return np.asarray(self.sum_up((~sites[self.site_of]).astype(float)) == 0)

    def subset(self, keep: Bools) -> "Hierarchy":
        kept = (path for path, wanted in zip(self.series, keep, strict=True) if wanted)
        return Hierarchy(self.levels, self.category, tuple(kept))

    def label(self, place: Node) -> str:
        """A place's name, with its parents' where another place has the same one."""
        return " / ".join(place) if self._namesakes[len(place), fold(place[-1])] > 1 else place[-1]

    @cached_property
    def _namesakes(self) -> Counter[tuple[int, str]]:
        return Counter((len(p), fold(p[-1])) for p in self.nodes[1 : self.site_rows.stop])

    def whole_numbers(self, by_node: Floats) -> Ints:
        """Round (nodes, times) of values that add up, so that they still do.

        Each parent's whole number is shared among its children by largest remainder.
        """
        whole = np.floor(by_node).astype(np.int64)
        remainder = by_node - whole
        whole[0] = np.rint(by_node[0])
        for node in range(self.series_rows.start):
            children = np.flatnonzero(self.parent[1:] == node) + 1
            spare = whole[node] - whole[children].sum(axis=0)
            rank = np.argsort(np.argsort(-remainder[children], axis=0, kind="stable"), axis=0)
            whole[children] += rank < spare
        return whole
