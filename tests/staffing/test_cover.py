import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from forecaster.staffing.cover import cover, on_duty

HOURS = 6
spans = st.tuples(st.integers(0, HOURS - 1), st.integers(1, 4)).map(lambda s: slice(s[0], sum(s)))
shifts = st.tuples(spans, st.integers(1, 5), st.sampled_from([1, 2, np.inf]), st.integers(0, 2))


@settings(max_examples=200)
@given(
    st.lists(st.integers(0, 3), min_size=HOURS, max_size=HOURS),
    st.lists(shifts, min_size=1, max_size=4),
    st.booleans(),
)
def test_the_cover_is_the_one_that_brute_force_finds(need, patterns, has_roster):
    need, duty = np.array(need), on_duty([p[0] for p in patterns], HOURS)
    costs, most, rostered = np.array([p[1:] for p in patterns], float).T
    rostered *= has_roster
    found = cover(need, duty, costs, most, rostered)

    def rank(heads):
        """The least left uncovered, then the least added to the roster."""
        return (need - duty @ heads).clip(0).sum(), costs @ (heads - rostered).clip(0)

    options = map(np.array, itertools.product(range(4), repeat=len(patterns)))
    allowed = [heads for heads in options if (heads <= np.maximum(most, rostered)).all()]
    assert rank(found.needed) == min(map(rank, allowed))
    assert found.uncovered.tolist() == (need - duty @ found.needed).clip(0).tolist()
    if not has_roster:
        assert costs @ found.needed == min(map(rank, allowed))[1]
