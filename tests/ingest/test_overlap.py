from datetime import date, time, timedelta

import polars as pl

from tests.project import FIRST

MERGER = '[[mergers]]\nsites = ["A", "B"]\ninto = "AB"\ndate = 2030-01-01'


def counts(visits, days=range(40), **names):
    dates = [FIRST + timedelta(day) for day in days]
    columns = {key: pl.lit(name) for key, name in names.items()}
    return pl.DataFrame({"date": dates, "visits": visits}).with_columns(**columns)


def init(project, *tables):
    project.init_path(*(project.write(table, f"{n}.csv").name for n, table in enumerate(tables)))


def test_merged_sites_that_send_their_own_files_are_summed(project):
    gap = [day for day in range(40) if day != 18]
    init(project, counts(100, site="A"), counts(50, gap, site="B"), counts(60, range(9), site="B"))
    project.add(MERGER)
    history = project.history()
    assert history.filter(state="missing")["time"].to_list() == [str(date(2023, 1, 20))]
    assert history["count"].drop_nulls().to_list() == [160] * 9 + [150] * 30


def test_a_later_count_of_the_whole_merged_site_replaces_its_parts(project):
    init(project, counts(100, site="A"), counts(50, site="B"), counts(140, range(9), site="AB"))
    project.add(MERGER)
    assert project.history()["count"].to_list() == [140] * 9 + [150] * 31


def test_correcting_one_category_leaves_another_sources(project):
    adults, children = counts(100, site="A", unit="adults"), counts(50, site="A", unit="children")
    init(project, adults, children, counts(110, range(9), site="A", unit="adults"))
    history = project.history()
    assert history.filter(unit="children")["count"].to_list() == [50] * 40
    assert history.filter(unit="adults")["count"].to_list() == [110] * 9 + [100] * 31


def test_the_sites_table_does_not_sum_two_sites_of_one_name(project):
    init(project, pl.concat(counts(100, region=r, site="General") for r in ("North", "South")))
    project.plan("sites", "site,region\nGeneral,North\n")
    assert "would sum them" in project.cli("check", code=2).stderr
    project.write("site,region,type\nGeneral,,major\n", "sites.csv")
    assert project.history()["region"].n_unique() == 2


def test_one_categorys_file_does_not_excuse_a_merged_sites_absence_from_another(project):
    gap = [day for day in range(40) if day != 18]
    adults = [counts(100, site="A", unit="adults"), counts(50, gap, site="B", unit="adults")]
    children = [counts(30, site=site, unit="children") for site in "AB"]
    init(project, pl.concat(adults), pl.concat(children))
    project.add(MERGER)
    assert set(project.history().filter(time="2023-01-20")["state"]) == {"missing"}


def test_days_alone_and_hours_alone_cannot_be_merged(project):
    hours = counts(5, site="B").select(
        "site", "visits", time=pl.datetime_ranges("date", pl.col("date").dt.combine(time(23)), "1h")
    )
    init(project, counts(100, site="A"), hours.explode("time"))
    project.add(MERGER)
    assert "cannot be summed" in project.cli("check", code=2).stderr
