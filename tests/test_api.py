import io
from datetime import date

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from forecaster.api import Forecaster, InputError
from tests.evaluation.test_backtest import backtest
from tests.project import daily_csv

PLACE = {"country": "GB", "subdivision": "ENG", "timezone": "Europe/London"}


def test_it_gives_the_command_lines_tables(project):
    project.init(daily_csv())
    ours = Forecaster(pl.read_csv(daily_csv().encode(), try_parse_dates=True), **PLACE)
    found, folder = ours.forecast(models=["structural"]), project.run("2023-03-03", "--no-email")
    assert_frame_equal(found.daily, pl.read_parquet(folder / "daily.parquet"))
    assert_frame_equal(found.staffing, pl.read_parquet(folder / "staffing.parquet"))
    assert found.hourly is None and "under a year" in found.cautions[0]
    trial = ours.backtest(first_issue=date(2023, 2, 1), issues=2, horizon=7, models=["structural"])
    _, expected = backtest(
        project, "--first-issue 2023-02-01 --issues 2 --horizon 7 --model structural"
    )
    assert_frame_equal(trial.forecasts.drop("actual"), expected)
    assert trial.scores["level"].to_list() == ["total", "site"]


def test_pandas_in_gives_pandas_out_and_mistakes_are_named():
    table = pd.read_csv(io.StringIO(daily_csv()), parse_dates=["date"], index_col="date")
    found = Forecaster(table, **PLACE, settings={"forecast.days": 7}).forecast(
        models=["weekday-mean"]
    )
    assert isinstance(found.daily, pd.DataFrame) and len(found.daily) == 3 * 7
    assert found.daily["mean"][0] == pytest.approx(
        table["visits"].to_numpy().reshape(-1, 2)[-7:-43:-7].sum() / 6
    )
    with pytest.raises(InputError, match="Did you mean 'days'"):
        Forecaster(table, **PLACE, settings={"forecast.dayz": 7})
