import heapq

import numpy as np
import pytest

from forecaster.settings.staffing import Role
from forecaster.staffing import erlang


def seen_in_time(rate, doctors, role, patients=150_000):
    """The share in a simulated queue, first come first served."""
    random, free, in_time = np.random.default_rng(0), [0.0] * doctors, 0
    arrivals = np.cumsum(random.exponential(1 / rate, patients))
    services = random.exponential(1 / role.patients_per_hour, patients)
    for arrival, service in zip(arrivals.tolist(), services.tolist(), strict=True):
        start = max(arrival, free[0])
        heapq.heapreplace(free, start + service)
        in_time += start - arrival <= role.within_minutes / 60
    return in_time / patients


@pytest.mark.parametrize(("rate", "per_hour", "minutes"), [(1.2, 2, 60), (9, 2, 30), (40, 4, 5)])
def test_erlang_c_agrees_with_a_simulated_queue(rate, per_hour, minutes):
    role = Role(follows="arrivals", patients_per_hour=per_hour, within_minutes=minutes)
    (needed,) = erlang.servers(role, np.array([rate]))
    simulated = seen_in_time(rate, needed, role)
    expected = erlang.seen_in_time(needed, rate / per_hour, minutes / 60 * per_hour)
    assert simulated == pytest.approx(expected, abs=0.015)
    assert simulated > 0.8 > seen_in_time(rate, needed - 1, role)


def test_the_work_follows_arrivals_by_one_service_time_and_none_needs_nobody():
    role = Role(follows="arrivals", patients_per_hour=0.8)
    assert erlang.lagged(role, np.array([0.0, 8, 0, 0, 0])).tolist() == [0, 0, 6, 2, 0]
    assert erlang.servers(role, np.array([0, 0.01, 5000])).tolist()[:2] == [0, 1]
