"""Logs and progress bars, on standard error."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 8

console = Console(stderr=True)
log = logging.getLogger("forecaster")


class _ConsoleHandler(logging.Handler):
    """Prints above a live progress bar, and never reads users' text as markup."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        console.out(prefix + self.format(record), highlight=False)


def show_logs() -> None:
    log.handlers = [_ConsoleHandler()]
    log.setLevel(logging.INFO)


def track(items: Sequence[Item], doing: str) -> Iterator[Item]:
    """Yield `items` under a progress bar; in a log file, under a line for each quarter."""
    if console.is_terminal and items:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, description=doing)
        return
    for done, item in enumerate(items):
        if done % max(5, len(items) // 4) == 0:
            log.info("%s: %d of %d", doing, done + 1, len(items))
        yield item


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> Iterator[Result]:
    """The results in order, under a progress bar. Few are ever held, as they may be large."""
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running = deque(pool.submit(work, item) for item in items[:threads])
        for position in track(range(len(items)), doing):
            running.extend(pool.submit(work, item) for item in items[position + threads :][:1])
            yield running.popleft().result()
