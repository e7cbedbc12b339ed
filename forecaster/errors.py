"""Failures that are reported as a message, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class RunError(Exception):
    """The work could not be done. Exit code 1."""

    exit_code = 1


class Busy(RunError):
    """Another process holds the store's lock."""


class DataIsLate(RunError):
    """A run that was asked to wait for the latest data did not get it."""

    exit_code = 75


class InputError(RunError):
    """The user's command, settings or data need a change. Exit code 2."""

    exit_code = 2


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to `word`, or all of them when none is near."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {', '.join(choices[:40])}."


class Problems:
    """Collects input errors, so that the user hears of them all at once."""

    def __init__(self) -> None:
        self._found: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as problem:
            self._found.append(str(problem))

    def raise_any(self) -> None:
        if self._found:
            raise InputError("\n".join(self._found))
