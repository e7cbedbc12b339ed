"""How many servers keep waits within a target: Erlang C, on lagged arrivals."""

from functools import cache

import numpy as np
from scipy.stats import poisson

from forecaster.core.arrays import Floats, Ints
from forecaster.settings.staffing import Role


def seen_in_time(servers: Ints, load: Floats, services: float) -> Floats:
    """The share who wait under `services` service times, at a `load` (in servers) that is less."""
    blocked = poisson.pmf(servers, load) / poisson.cdf(servers, load)
    wait = servers * blocked / (servers - load * (1 - blocked))
    return np.asarray(1 - wait * np.exp(-(servers - load) * services))


def servers(role: Role, rates: Floats) -> Ints:
    """The fewest who meet the role's target at each rate of arrivals per hour."""
    load = rates / role.patients_per_hour
    most = 2 ** int(np.log2(2 * load.max(initial=0) + 16) + 1)
    services = role.within_minutes / 60 * role.patients_per_hour
    return np.searchsorted(_capacities(role.seen_percent / 100, services, most), load)


def lagged(role: Role, rates: Floats) -> Floats:
    """Rates (hours, ...) one service time later, when their work is being done.

    This follows Green, Soares, Giglio and Green (2006). The first hour stands in for earlier ones.
    """
    whole, part = divmod(1 / role.patients_per_hour, 1)
    hours = np.arange(len(rates)) - int(whole)
    return np.asarray((1 - part) * rates[hours.clip(0)] + part * rates[(hours - 1).clip(0)])


@cache
def _capacities(share: float, services: float, most: int) -> Floats:
    """The highest load that 0, 1, 2 ... servers can carry, by bisection."""
    count = np.arange(1, most + 1)
    low, high = np.zeros(most), count.astype(float)
    for _ in range(30):
        middle = (low + high) / 2
        enough = seen_in_time(count, middle, services) >= share
        low, high = np.where(enough, middle, low), np.where(enough, high, middle)
    return np.append(0, low)
