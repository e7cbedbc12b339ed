"""Logs and progress bars, on standard error."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")
QUIET_SECONDS = 15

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
    """Yield `items` under a progress bar; in a log file, under a line now and then."""
    if console.is_terminal and items:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, description=doing)
        return
    logged = time.monotonic()
    for done, item in enumerate(items):
        if done % max(5, len(items) // 4) == 0 or time.monotonic() > logged + QUIET_SECONDS:
            log.info("%s: %d of %d", doing, done + 1, len(items))
            logged = time.monotonic()
        yield item
