"""The cheapest whole numbers of people on each shift that meet every hour's need."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from forecaster.core.arrays import Floats, Ints
from forecaster.errors import RunError


@dataclass(frozen=True)
class Cover:
    """Per shift, the heads `needed`; per hour, the need left `uncovered` by any allowed heads."""

    needed: Ints
    uncovered: Ints


def on_duty(spans: list[slice], hours: int) -> Floats:
    """(hours, shifts): one where a shift is on duty."""
    found = np.zeros((hours, len(spans)))
    for shift, span in enumerate(spans):
        found[span, shift] = 1
    return found


def cover(need: Ints, duty: Floats, costs: Floats, most: Floats, rostered: Floats) -> Cover:
    """`most` and `rostered` are heads per shift; `duty` is from `on_duty`.

    Overlapping shifts can meet a need in several ways. This takes the one that adds least to the
    roster, so a roster that covers every hour is never called short.
    """
    most = np.maximum(most, rostered)
    reachable = np.minimum(need, duty @ np.minimum(most, need.max(initial=0)))
    extra = _cheapest(reachable - duty @ rostered, duty, costs, most - rostered)
    needed = _cheapest(reachable, duty, costs, rostered + extra)
    return Cover(needed.astype(int), (need - reachable).astype(int))


def _cheapest(need: Floats, duty: Floats, costs: Floats, most: Floats) -> Floats:
    if duty.sum(axis=1).max(initial=0) <= 1:  # With no overlap, each shift has its heaviest hour.
        return np.asarray((duty * need[:, None]).max(axis=0, initial=0))
    result = milp(
        costs,
        constraints=LinearConstraint(sparse.csr_array(duty), need),
        integrality=np.ones(len(costs)),
        bounds=Bounds(0, most),
        options={"mip_rel_gap": 0},
    )
    if not result.success:
        raise RunError(f"The shifts could not be covered: {result.message}")
    return np.asarray(np.rint(result.x))
