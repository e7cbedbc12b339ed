import numpy as np
import pytest

from forecaster.models.baselines import SeasonalNaive, WeekdayMean
from tests import builders


def test_weekday_mean_takes_the_last_six_observed_by_the_calendar():
    made = builders.record(builders.ONE_SITE, 100)
    made.daily[0, -7] = np.nan
    means = WeekdayMean("day").predict(builders.history(made), 9)[0]
    assert means[0] == means[7] == pytest.approx(made.daily[0, -49:-7:7].mean())
    assert means[1] == pytest.approx(made.daily[0, -41::7].mean())


def test_seasonal_naive_repeats_the_last_week_of_hours():
    made = builders.record(builders.ONE_SITE, 60, hourly=True)
    means = SeasonalNaive("hour").predict(builders.history(made), 7)[0]
    np.testing.assert_array_equal(means, made.hourly[0, -168:])
