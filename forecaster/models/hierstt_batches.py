"""Which windows HierSTT trains on, and in what order. A window is named by its issue day."""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Ints
from forecaster.models.neural.windows import PAST_DAYS
from forecaster.settings import models as settings

# A compact batch holds about this many place-windows, and never under two issue days.
BATCH_PLACES = 48
# The paper's recipe. It does not give its batch size.
PAPER_BATCH = 32
PAPER_VALIDATION_DAYS = 140
# A window may end in days still to come, which have no weight, if it has this many outcomes.
MIN_OUTCOME_DAYS = 7


@dataclass(frozen=True)
class Batches:
    """Training sees no outcome from the day `end` on."""

    training: list[Ints]
    validation: list[Ints]
    end: int


def plan(
    options: settings.HierSTT, days: int, places: int, nightly: bool, random: np.random.Generator
) -> Batches:
    """Epochs for a full fit of the paper's size; otherwise, steps on windows drawn at random."""
    issues = np.arange(PAST_DAYS, days - MIN_OUTCOME_DAYS + 1)
    is_paper = options.size == "paper"
    if nightly or not is_paper:
        size = PAPER_BATCH if is_paper else int(np.clip(BATCH_PLACES // places, 2, 32))
        steps = options.nightly_steps if nightly else options.full_steps
        return Batches(list(random.choice(issues, (steps, size))), [], days)
    end = days - min(PAPER_VALIDATION_DAYS, days // 4)
    epochs = (
        random.permutation(issues[issues <= end - MIN_OUTCOME_DAYS]) for _ in range(options.epochs)
    )
    return Batches(
        [b for epoch in epochs for b in _split(epoch)], _split(issues[issues >= end]), end
    )


def _split(issues: Ints) -> list[Ints]:
    return np.array_split(issues, -(-len(issues) // PAPER_BATCH))
