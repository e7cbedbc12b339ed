from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from forecaster.demo.network import generate
from tests.project import daily_csv


def backtest(project, options, code=0):
    out = project.folder / "out.parquet"
    result = project.cli("backtest", *options.split(), "--out", out, code=code)
    return result, None if code else pl.read_parquet(out)


@pytest.mark.parametrize(("unit", "table"), [("day", "daily"), ("hour", "hourly")])
def test_a_backtest_is_the_nightly_forecast(project, unit, table):
    project.init(generate(2, 70, 0, date(2023, 11, 10)).visits)
    nightly = pl.read_parquet(project.run("2023-10-27", "--no-email") / f"{table}.parquet")
    _, found = backtest(
        project, f"--unit {unit} --first-issue 2023-10-27 --issues 1 --model structural"
    )
    assert_frame_equal(found, nightly, check_exact=True)


def test_steps_follow_the_wall_clock(project):
    project.init(generate(1, 70, 0, date(2023, 11, 10)).visits)
    _, found = backtest(
        project, "--unit hour --first-issue 2023-10-28 --issues 4 --step-hours 12 --horizon 30"
    )
    starts = found.group_by("issued").agg(pl.min("time"), hours=pl.n_unique("time")).sort("issued")
    assert starts["issued"].dt.hour().to_list() == [0, 12, 0, 12]
    assert (starts["time"] == starts["issued"]).all() and (starts["hours"] == 30).all()


def test_several_models_are_compared_and_scored(project):
    project.init(daily_csv(days=100))
    models = "--model weekday-mean --model seasonal-naive"
    result, found = backtest(
        project, f"--first-issue 2023-03-01 --issues 2 --step-hours 168 --horizon 7 {models}"
    )
    assert dict(found["model"].value_counts().rows()) == {"weekday-mean": 42, "seasonal-naive": 42}
    actual = pl.read_csv(project.folder / "data.csv", try_parse_dates=True).rename({"date": "time"})
    rows = found.filter(model="weekday-mean").join(actual, ["time", "site"])
    wape = 100 * (rows["mean"] - rows["visits"]).abs().sum() / rows["visits"].sum()
    assert ["weekday-mean", "28", f"{wape:.2f}"] in [
        line.split()[:5:2] for line in result.stdout.splitlines()
    ]


def test_history_from_hides_earlier_data(project):
    project.init(daily_csv(days=100))
    options = "--first-issue 2023-03-08 --issues 1 --history-from 2023-03-01 --model"
    means = [
        backtest(project, f"{options} {name}")[1]["mean"]
        for name in ("weekday-mean", "seasonal-naive")
    ]
    assert means[0].equals(means[1])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--first-issue 2022-01-01", "starts on 2023-01-02"),
        ("--first-issue 2024-01-01", "ends on 2023-03-02"),
        ("--first-issue 2023-02-01 --step-hours 12", "midnight"),
        ("--first-issue 2023-02-01 --unit hour", "No source has hourly"),
        ("--first-issue 2023-02-01 --horizon 85", "84 days"),
        ("--first-issue 2023-02-01 --model structual", "Did you mean 'structural'"),
    ],
)
def test_an_impossible_plan_is_refused(project, options, says):
    project.init(daily_csv())
    assert says in backtest(project, f"{options} --issues 2", code=2)[0].stderr


def test_twelve_weeks_ahead_with_their_totals(project):
    project.init(daily_csv(days=100))
    project.edit("# days = 28", "days = 84")
    folder = project.run("2023-04-12", "--no-email")
    daily, weekly = (
        pl.read_parquet(folder / f"{name}.parquet").filter(site="A") for name in ("daily", "weekly")
    )
    assert weekly["time"].equals(daily["time"].gather_every(7)) and len(weekly) == 12
    assert weekly["mean"].to_numpy() == pytest.approx(
        daily["mean"].to_numpy().reshape(12, 7).sum(axis=1)
    )
    assert weekly["p90"][0] < daily["p90"].head(7).sum()
