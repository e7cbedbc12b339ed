"""Array types, and the smoothing that histories and models share."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ratio(top: Floats, bottom: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is not positive."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1), otherwise)


def sum_behind(values: Floats, half_life: float) -> Floats:
    """Along the last axis, each value plus the earlier ones, halved every `half_life` steps."""
    return np.asarray(scipy.signal.lfilter([1.0], [1.0, -(0.5 ** (1 / half_life))], values))


def sum_around(values: Floats, half_life: float) -> Floats:
    """As `sum_behind`, in both directions."""
    ahead = sum_behind(values[..., ::-1], half_life)[..., ::-1]
    return sum_behind(values, half_life) + ahead - values


def one_hot(labels: Ints, count: int) -> Floats:
    """(len(labels), count); multiplying by it sums the last axis by label."""
    return np.eye(count, dtype=np.float32)[labels]


def last_of_each(values: Ints) -> Ints:
    """The position of the last of each distinct value, in order of value."""
    return np.asarray(len(values) - 1 - np.unique(values[::-1], return_index=True)[1])


def resize(values: Floats, times: int) -> Floats:
    """(rows, any) cut, or padded with NaN, to (rows, times)."""
    if times <= values.shape[1]:
        return values[:, :times]
    return np.pad(values, [(0, 0), (0, times - values.shape[1])], constant_values=np.nan)
