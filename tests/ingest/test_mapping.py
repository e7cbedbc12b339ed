import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from forecaster.core.calendar import Calendar
from forecaster.demo.network import generate
from tests.builders import CALENDAR
from tests.project import FIRST, daily_csv

ISSUE = FIRST + timedelta(60)


def table(**options):
    return pl.read_csv(io.StringIO(daily_csv(**options)), try_parse_dates=True)


def totals(history, key="site"):
    return dict(history.group_by(key).agg(pl.sum("count")).rows())


def test_filters_choose_rows(project):
    project.init(
        "arrival,type,status\n"
        + "".join(
            f"2023-01-02 10:0{i},{t},{s}\n"
            for i, (t, s) in enumerate([(1, "Seen"), (1, "CANCELLED"), (3, "Seen"), (1, "")])
        )
    )
    project.edit("# drop =", "keep = { type = 1 }\ndrop =")
    assert project.history()["count"].to_list() == [2]


def test_codes_stay_text_and_unknown_acuity_still_counts(project):
    codes = ("1064891000000107", "1064891000000108", "", "N/A")
    project.init(
        "arrival,site,triage\n"
        + "".join(f"2023-01-02 10:0{i},007,{code}\n" for i, code in enumerate(codes))
    )
    assert project.history().select("site", "triage", "count").rows() == [
        ("007", codes[0], 1),
        ("007", codes[1], 1),
        ("007", "unknown", 2),
    ]


def test_spellings_of_a_region_are_one_region(project):
    project.init(
        "date,region,visits\n2023-01-02,Norte,5\n2023-01-03,NORTE ,6\n"
        "2023-01-04,norte,7\n2023-01-05,Norte,8\n"
    )
    assert totals(project.history(), "region") == {"Norte": 26}


def test_a_declared_scale_joins_its_spellings_and_sets_ratios(project):
    project.init(daily_csv(sites=("Red", "1 - Immediate", "Blue")).replace("site", "triage"))

    def needed():
        shifts = pl.read_parquet(project.run(ISSUE, "--no-email") / "staffing.parquet")
        return shifts.filter(role="nurse")["needed"].mean() - 2

    undeclared = needed()
    project.edit("# triage_scale", "triage_scale")
    assert set(project.history()["triage"]) == {"1", "5"}
    assert needed() / undeclared == pytest.approx((2 + 1 / 4) / (3 / 4), rel=0.1)


def test_an_alias_joins_a_renamed_site_without_counting_the_overlap_twice(project):
    whole = table(sites=("Old",))
    project.write(whole.head(40), "drop/1.csv")
    project.write(whole.tail(30).with_columns(site=pl.lit("New")), "drop/2.csv")
    project.init_path("drop")
    project.cli("ingest")
    project.add('[aliases.site]\nold = "New"')
    assert totals(project.history()) == {"New": whole["visits"].sum()}


def test_merged_sites_are_summed_and_a_day_without_one_is_missing(project):
    parts = table().filter(
        (pl.col("site") == "A")
        | (pl.col("date") != date(2023, 1, 20)) & (pl.col("date") < date(2023, 2, 10))
    )
    project.init(parts)
    project.add('[[mergers]]\nsites = ["A", "B"]\ninto = "AB"\ndate = 2023-02-10')
    history = project.history()
    assert history.filter(state="missing")["time"].to_list() == ["2023-01-20"]
    assert totals(history) == {
        "AB": parts.filter(pl.col("date") != date(2023, 1, 20))["visits"].sum()
    }


def test_the_sites_table_gives_regions(project):
    project.init(daily_csv())
    project.edit('levels = ["site"]', 'levels = ["region", "site"]')
    assert "'A' has no region" in project.cli("check", code=2).stderr
    project.plan("sites", "site,region,type\na,North,major\nB,South,minor\n")
    assert project.history().select("region", "site").unique().sort("site").rows() == [
        ("North", "A"),
        ("South", "B"),
    ]


def test_a_site_that_changes_region_is_ambiguous_until_the_table_settles_it(project):
    moved = table().with_columns(
        region=pl.when(pl.col("date") < date(2023, 2, 20), site="A")
        .then(pl.lit("N"))
        .otherwise(pl.lit("S"))
    )
    project.init(moved.with_columns(region=pl.lit("S")))
    project.write(moved)
    assert "sites table" in project.cli("check", code=2).stderr
    project.plan("sites", "site,region\nA,S\n")
    assert len(project.history()) == 120


def test_a_unit_that_shuts_at_night_and_on_sundays_has_no_arrivals_or_staff_then(project):
    arrival, visits = pl.col("arrival"), generate(2, 60, 0, ISSUE).visits
    is_open = arrival.dt.hour().is_between(8, 17) & (arrival.dt.weekday() < 7)
    project.init(visits.filter((pl.col("site") == "Kingsmoor") | is_open))
    project.plan("sites", "site,open\nRiverside,Mon-Sat 08:00-18:00\n")
    assert set(project.history().filter(site="Riverside")["state"]) == {"observed", "closed"}
    folder = project.run(ISSUE, "--no-email")
    hours = pl.read_parquet(folder / "hourly.parquet").filter(
        pl.col("triage").is_null(), site="Riverside"
    )
    opening = hours.select(
        is_open=pl.col("time").dt.hour().is_between(8, 17) & (pl.col("time").dt.weekday() < 7)
    )["is_open"]
    assert hours.filter(~opening).select(pl.max("mean", "p97.5")).row(0) == (0, 0)
    assert hours.filter(opening)["mean"].min() > 5
    shifts = pl.read_parquet(folder / "staffing.parquet").filter(site="Riverside")
    staffed = (shifts["shift"] == "day") & (shifts["date"].dt.weekday() < 7)
    assert ((shifts["needed"] > 0) == staffed).all()


def test_a_site_keeps_its_own_holidays(project):
    counts = table(days=940, size=400)
    calendars = {"A": CALENDAR, "B": Calendar("GB", "SCT", "UTC")}
    is_off = np.column_stack([c.days(FIRST, 940).is_holiday for c in calendars.values()]).ravel()
    project.init(counts.with_columns((pl.col("visits") * np.where(is_off, 0.7, 1)).round()))
    project.plan("sites", "site,holidays\nB,SCT\n")
    means = project.daily("2025-07-30").drop_nulls("site").filter(pl.col("mean") < 340)
    assert means.select("site", "time").rows() == [
        ("A", date(2025, 8, 25)),
        ("B", date(2025, 8, 4)),
    ]


def test_an_adjustment_scales_the_forecast_and_is_shown_beside_the_models(project):
    project.init(daily_csv())
    before = project.daily(ISSUE)
    project.plan(
        "events", "kind,place,first,last,name,percent\nadjust,A,2023-03-04,,Marathon,+15%\n"
    )
    after = project.daily(ISSUE)
    changed = after.with_columns(was=before["mean"]).filter(pl.col("mean") != pl.col("was"))
    (total, site) = changed.select(gain=pl.col("mean") - pl.col("was"), was="was").rows()
    assert total[0] == pytest.approx(site[0]) == pytest.approx(0.15 * site[1])
    page = (project.folder / f"output/{ISSUE}/reports/network.html").read_text()
    assert (
        f"Marathon. That is {1.15 * site[1]:.0f} arrivals, where the models expect {site[1]:.0f}"
        in page
    )


def test_an_ignored_period_is_not_learned_from(project):
    surge = pl.when(pl.col("date") >= date(2023, 2, 24)).then(1.25).otherwise(1)
    project.init(table().with_columns((pl.col("visits") * surge).round()))
    project.plan("events", "kind,first,last\nignore,2023-02-24,2023-03-02\n")
    assert project.daily(ISSUE).filter(site="A")["mean"].mean() == pytest.approx(100, rel=0.04)


def test_a_named_event_is_learned_from_its_past_days(project):
    festivals = [FIRST + timedelta(n) for n in (20, 45, 71, 108, 130)]
    boost = pl.when(pl.col("date").is_in(festivals), site="A").then(1.3).otherwise(1)
    project.init(table(days=120, size=600).with_columns((pl.col("visits") * boost).round()))
    project.plan(
        "events",
        "kind,place,first,name\n" + "".join(f"event,A,{day},Festival\n" for day in festivals),
    )
    means = project.daily(FIRST + timedelta(120)).filter(
        pl.col("site").is_not_null(), time=festivals[-1]
    )
    assert means["mean"].to_list() == pytest.approx([780, 600], rel=0.05)


@pytest.mark.parametrize("known_ahead", [True, False])
def test_a_covariates_future_is_used_only_if_declared_known_ahead(project, known_ahead):
    heat = np.random.default_rng(0).normal(20, 5, 150)
    counts = table(days=120, size=600)
    project.init(
        counts.with_columns((pl.col("visits") * np.repeat(1 + (heat[:120] - 20) / 50, 2)).round())
    )
    weather = pl.DataFrame({"date": [FIRST + timedelta(n) for n in range(150)], "heat": heat})
    project.write(weather.write_csv(separator=";", decimal_comma=True), "weather.csv")
    role = "known_ahead" if known_ahead else "covariates"
    project.add(
        f'[[sources]]\nname = "w"\npath = "weather.csv"\n'
        f'kind = "covariates"\ntime = "date"\n{role} = "heat"'
    )
    means = project.daily(FIRST + timedelta(120)).filter(site="A")["mean"]
    slope = np.polyfit(heat[120:148], means / 600, 1)[0]
    assert slope == pytest.approx(known_ahead / 50, abs=0.004)


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("events", "kind,first\nclosed,2023-03-04", "Did you mean 'closure'"),
        ("events", "kind,first,last\nclosure,2023-03-04,2023-03-01", "in order"),
        ("events", "kind,first\nclosure,2023-03-04 18:00", "whole days"),
        ("events", "kind,place,first\nclosure,Z,2023-03-04", "'Z' is not one place"),
        ("events", "kind,site,first\nclosure,A,2023-03-04", "column 'site'"),
        ("events", "kind,first,name,percent\nadjust,2023-03-04,Match,0.15", "such as 15"),
        ("sites", "site,open\nA,mornings", "08:00-22:00"),
        ("sites", "site,holidays\nA,XYZ", "column 'holidays'"),
        ("sites", "site,type\nA,1\na,2", "repeated"),
    ],
)
def test_a_mistake_in_a_plan_is_named(project, name, text, says):
    project.init(daily_csv())
    project.plan(name, text)
    message = project.cli("check", code=2).stderr
    assert f"{name}.csv" in message and says in message


def test_an_aliased_overlap_within_one_file_counts_once(project):
    whole = table(sites=("Old",))
    project.init(pl.concat([whole.head(40), whole.tail(25).with_columns(site=pl.lit("New"))]))
    project.add('[aliases.site]\nOld = "New"')
    assert totals(project.history()) == {"New": whole["visits"].sum()}
