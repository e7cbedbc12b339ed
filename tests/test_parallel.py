import os
import resource

import pytest

from forecaster import parallel


@pytest.mark.parametrize(("room", "workers"), [(0.5, 1), (4.5, 3), (100, parallel.MAX_CORES)])
def test_workers_are_as_many_as_the_memory_has_room_for(monkeypatch, room, workers):
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    sizes = {"SC_PHYS_PAGES": int(room * own), "SC_PAGE_SIZE": 1024}
    monkeypatch.setattr(parallel.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sysconf", sizes.get)
    assert parallel.processes_like_this() == workers
