from dataclasses import replace
from datetime import timedelta

import numpy as np

from forecaster.core.covariates import Covariate
from forecaster.models.boosted import Boosted
from tests import builders


def test_it_learns_what_a_past_only_covariate_foretells():
    """Two warning days are followed by a busy fortnight, which the counts cannot foresee."""
    made, warnings = builders.record(days=1200, size=500), np.zeros((1, 1200))
    for day in range(50, 1200, 47):
        warnings[0, day - 2 : day] = 1
        made.daily[:, day : day + 14] *= 1.2
    made = replace(made, covariates=(Covariate("warning", False, ((),), warnings),))
    history = made.as_of(made.first + timedelta(50 + 47 * 24))
    fitted = Boosted.fit(history, builders.context(), None)
    gain = fitted.predict(history, 7) / fitted.structural.predict(history, 7)
    assert gain[0].mean() > 1.03
