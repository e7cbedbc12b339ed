"""Where each node's calendar-adjusted level is heading.

The total's level is in patients a day; every other node's is its share of its parent. Each is
forecast by a regression on its own running averages and on how it moved in earlier years.
"""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio, sum_around, sum_behind
from forecaster.core.history import History
from forecaster.models.calendar_effects import NOISE, CalendarEffects, robustness

HALF_LIVES_DAYS = (180, 60, 20, 7, 3, 1)
BASE = HALF_LIVES_DAYS.index(20)
LEADS_DAYS = np.array([1, 3, 7, 14, 28, 56, 84])
# Arrivals' worth of belief that a faster average equals the next slower one.
PRIOR_ARRIVALS = 150
SEASON_HALF_LIFE_DAYS = 4
SEASON_YEARS = 6
TRAINING_DAYS = 1460
WARM_UP_DAYS = 28
# Prior standard deviation of the coefficients, and how many overlapping days make one example.
PRIOR_SD = 0.15
OVERLAP_DAYS = 10
# The days overlap, so a network with more examples than this learns from every few of them.
MAX_EXAMPLES = 60_000
_STEPS_DAYS = (1, 3, 5, OVERLAP_DAYS)


@dataclass(frozen=True)
class Signals:
    """Per node and day, from the data up to that day.

    `averages` (half-lives, nodes, days) and `smooth` are log levels; `smooth` is centred, so it is
    read only for earlier years. `exposure` is what the level multiplies.
    """

    counts: Floats
    weight: Floats
    exposure: Floats
    averages: Floats
    smooth: Floats
    seasoned: np.ndarray

    def of(self, nodes: slice) -> "Signals":
        return Signals(*(values[..., nodes, :] for values in vars(self).values()))

    def features(self, days: Ints, leads: Ints) -> Floats:
        """(nodes, pairs, features) for forecasts made at the end of `days`, at their `leads`."""
        steps = np.diff(self.averages[:, :, days], axis=0)
        return np.stack([*steps, *self._earlier_years(days, leads)], axis=-1)

    def _earlier_years(self, days: Ints, leads: Ints) -> list[Floats]:
        """The median move over the same dates, and the usual gaps between the averages then."""
        years = min(SEASON_YEARS, max(1, int(days.max()) // 365))
        then = days - np.rint(365.25 * np.arange(1, years + 1)).astype(int)[:, None]
        known = (then >= WARM_UP_DAYS) & self.seasoned[:, then.clip(0)]
        then = then.clip(0)
        base = self.averages[BASE][:, then]
        later = (then + leads).clip(max=self.smooth.shape[1] - 1)
        moves = (
            self.smooth[:, later] - base,
            self.averages[BASE + 1][:, then] - base,
            base - self.averages[0][:, then],
        )
        count = known.sum(axis=1)
        return [_median(move, known) * count / (count + 1) for move in moves]


def signals(history: History, calendar: CalendarEffects) -> Signals:
    tree, counts, weight = history.hierarchy, history.filled, history.weight
    factor = calendar.factors(history)
    exposure = factor * (counts / factor)[tree.parent]
    exposure[0] = factor[0]
    overall = ratio((counts * weight).sum(axis=1), (exposure * weight).sum(axis=1))[:, None] + 1e-9

    def local(weights: Floats, half_life: float, prior: Floats) -> Floats:
        total, exposed = (sum_around(v * weights, half_life) for v in (counts, exposure))
        return _shrunk(total, exposed, prior)

    slow = local(weight, 60, overall)
    expected = exposure * local(weight, SEASON_HALF_LIFE_DAYS, slow)
    trusted = weight * robustness(ratio(counts, expected, 1.0) - 1, expected, weight)
    averages = [overall]
    for half_life in HALF_LIVES_DAYS:
        total, exposed = (sum_behind(v * trusted, half_life) for v in (counts, exposure))
        averages.append(_shrunk(total, exposed, averages[-1]))
    smooth = local(trusted, SEASON_HALF_LIFE_DAYS, slow)
    seasoned = sum_behind(weight, 20) > 10
    return Signals(counts, weight, exposure, np.log(averages[1:]), np.log(smooth), seasoned)


def fit(found: Signals) -> Floats:
    """Coefficients (the total or a share, leads, features)."""
    kinds = (found.of(slice(1)), found.of(slice(1, None)))
    return np.array(
        [
            [_fit_lead(nodes, lead, np.array(_prior(lead, share))) for lead in LEADS_DAYS]
            for share, nodes in enumerate(kinds)
        ]
    )


def _fit_lead(found: Signals, lead: int, prior: Floats) -> Floats:
    nodes, length = found.counts.shape
    days = np.arange(max(WARM_UP_DAYS, length - TRAINING_DAYS), length - lead)
    if not len(days):
        return prior
    step = next((s for s in _STEPS_DAYS if nodes * len(days) <= s * MAX_EXAMPLES), OVERLAP_DAYS)
    days = days[::step]
    expected = np.exp(found.averages[BASE][:, days]) * found.exposure[:, days + lead]
    target = (ratio(found.counts[:, days + lead], expected, 1.0) - 1).clip(max=5)
    weight = step * found.weight[:, days + lead] * found.seasoned[:, days]
    return _regress(found.features(days, np.array(lead)), target, expected, weight, prior)


def parts(
    history: History, found: Signals, coefficients: Floats, eves: Ints, leads: Ints
) -> dict[str, Floats]:
    """The terms (nodes, pairs) of each log level, as forecast at the end of `eves` for `leads`.

    `found` may stop short of the lower depths.
    """
    is_share = np.minimum(history.hierarchy.depth[: len(found.counts)], 1)
    blend = np.array([np.interp(leads, LEADS_DAYS, unit) for unit in np.eye(len(LEADS_DAYS))])
    by_lead = np.einsum("kl,skf->slf", blend, coefficients)[is_share]
    recent, seasonal = np.split(
        found.features(eves, leads) * by_lead, [len(HALF_LIVES_DAYS) - 1], -1
    )
    normal = found.averages[0][:, eves]
    trend = found.averages[BASE][:, eves] - normal + recent.sum(axis=-1)
    return {"normal": normal, "season": seasonal.sum(axis=-1), "recent_trend": trend}


def predict(
    history: History, found: Signals, coefficients: Floats, eves: Ints, leads: Ints
) -> Floats:
    """(nodes, pairs) of calendar-adjusted arrivals."""
    tree = history.hierarchy
    level = np.exp(np.sum([*parts(history, found, coefficients, eves, leads).values()], axis=0))
    for depth in range(1, tree.depth[len(level) - 1] + 1):
        level[tree.at(depth)] *= level[tree.parent[tree.at(depth)]]
    return np.asarray(level)


def _prior(lead: int, share: int) -> list[float]:
    """Fast movements fade with the lead, slow ones last, and earlier years repeat in part."""
    slow, medium, fast, faster, fastest = np.exp(-lead / np.array([150, 60, 20, 6, 2]))
    season = 0.7 if share else 0.9
    kept = [0.8 * slow - 1, 0.8 * medium - 1, 0.8 * fast, 0.7 * faster, 0.4 * fastest]
    kept[0] += 0.2
    return [*kept, season, -season * kept[2], -season * (kept[0] + kept[1]) / 2]


def _regress(
    features: Floats, target: Floats, expected: Floats, weight: Floats, prior: Floats
) -> Floats:
    # A shock the size of a pandemic has such leverage that it would set the coefficients alone.
    weight = weight / (1 + (np.abs(features).sum(axis=-1) / 0.25) ** 4)
    flat = features.reshape(-1, len(prior))
    penalty = OVERLAP_DAYS / PRIOR_SD**2
    found = prior
    for _ in range(2):
        miss = target - features @ found
        precision = weight * robustness(miss, expected, weight) * expected / (1 + NOISE * expected)
        excess = ratio((precision * miss**2).sum(axis=1), weight.sum(axis=1))[:, None]
        weighted = flat.T * (precision / np.maximum(excess, 1)).ravel()
        gram = weighted @ flat + penalty * np.eye(len(prior))
        found = np.linalg.solve(gram, weighted @ target.ravel() + penalty * prior)
    return found


def _shrunk(counts: Floats, exposure: Floats, prior: Floats) -> Floats:
    return (counts + PRIOR_ARRIVALS) / (exposure + PRIOR_ARRIVALS / prior)


def _median(values: Floats, known: np.ndarray) -> Floats:
    """Over axis 1, of the known values; zero where none is."""
    ordered = np.sort(np.where(known, values, np.inf), axis=1)
    count = known.sum(axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, i.clip(0), 1) for i in ((count - 1) // 2, count // 2))
    return np.where(count > 0, (low + high) / 2, 0)[:, 0]
