import re
from datetime import date

import polars as pl

from forecaster.demo.network import generate
from tests.evaluation.test_backtest import backtest
from tests.project import daily_csv
from tests.reporting.test_reports import pdf_text


def test_with_no_flags_it_compares_the_blend_its_members_and_the_baselines(project):
    project.init(daily_csv(days=330))
    project.edit("# days = 28", "days = 14\nblend = { structural = 1, weekday-mean = 1 }")
    printed = project.cli("backtest").stdout
    folder = project.folder / "output/backtest-arrivals-by-day"
    assert str(folder / "evaluation.html") in printed
    assert re.search("less than seasonal-naive, more than luck", printed)
    sites, text = (
        pl.read_csv(folder / "by-level.csv").filter(level="site"),
        pdf_text(folder / "evaluation.pdf"),
    )
    assert sites["variant"].to_list() == ["blend", "structural", "weekday-mean", "seasonal-naive"]
    for name, mae, rmse in sites.select("variant", "mae", "rmse").rows():
        assert f"{name} {mae:.2f} {rmse:.2f}" in text
    assert "Friedman" in text and "site to total" in text


def test_studies_variants_and_seeds_go_through_the_same_backtest(project):
    project.init(daily_csv(days=160))
    project.add("[hierstt]\nfull_steps = 2\nnightly_steps = 1")
    project.edit("# days = 28", "days = 7\narchive_days = 0\npaths = 200")
    options = "--first-issue 2023-06-01 --issues 1 --model hierstt --seeds 2 --study alpha"
    _, found = backtest(project, f"{options} --variant hierstt.full_steps=5")
    means = dict(found.group_by("model").agg(pl.sum("mean")).rows())
    assert means["alpha 0.3"] == means["hierstt"]
    assert (
        len(
            {
                means[n]
                for n in ("hierstt", "hierstt, seed 1", "alpha 0.999", "hierstt.full_steps=5")
            }
        )
        == 4
    )
    text = pdf_text(project.folder / "output/backtest-arrivals-by-day/evaluation.pdf")
    assert re.search(r"alpha 0.999 site to total \d\.\d\d ±", text)
    assert (
        "Did you mean 'alpha'"
        in backtest(project, f"{options} --variant hierstt.alfa=0", 2)[0].stderr
    )


def test_the_feature_study_shows_that_recent_hours_alone_are_not_enough(project):
    project.init(generate(1, 70, 0, date(2023, 3, 1)).visits.drop("triage"))
    project.edit("# days = 28", "days = 7\nblend = { structural = 1 }\npaths = 200")
    backtest(project, "--first-issue 2023-02-21 --issues 1 --study features")
    folder = project.folder / "output/backtest-arrivals-by-hour"
    errors = dict(
        pl.read_csv(folder / "by-level.csv").filter(level="site").select("variant", "mae").rows()
    )
    assert errors["last hours alone"] > 1.3 * errors["all features"]
    assert "Ridge's main features" in pdf_text(folder / "evaluation.pdf")


def test_occupancy_is_the_nightly_table_and_is_scored_against_those_present(project):
    visits = generate(1, 50, 0, date(2023, 3, 1)).visits
    project.init(visits)
    nightly = pl.read_parquet(project.run("2023-02-20", "--no-email") / "occupancy.parquet")
    result, found = backtest(
        project, "--target occupancy --first-issue 2023-02-20 --issues 1 --model structural"
    )
    assert found.equals(nightly)
    total = found.filter(pl.col("region").is_null())
    checks = total["time"].dt.offset_by("30m")
    present = [((visits["arrival"] <= at) & (visits["departure"] > at)).sum() for at in checks]
    mae = (total["mean"] - pl.Series(present)).abs().mean()
    assert re.search(rf"structural +site +168 +{mae:.2f} ", result.stdout)
