"""How many cores to use, and work shared among threads."""

import os
import resource
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

from forecaster.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")
# Each worker takes memory, and more than this gain little.
MAX_CORES = 8


def cores() -> int:
    """Within a container's or a service's quota."""
    return min(int(joblib.cpu_count()), MAX_CORES)


def processes_like_this() -> int:
    """One a core, as far as the memory has room for more of this process at its largest."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    own = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max(min(cores(), memory // own - 1), 1)


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> Iterator[Result]:
    """The results in order, under a progress bar. Few are ever held, as they may be large."""
    threads = cores()
    with ThreadPoolExecutor(threads) as pool:
        running = deque(pool.submit(work, item) for item in items[:threads])
        for position in track(range(len(items)), doing):
            running.extend(pool.submit(work, item) for item in items[position + threads :][:1])
            yield running.popleft().result()
