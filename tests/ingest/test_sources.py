import random
from datetime import date

import polars as pl
import pytest

from forecaster.demo.network import generate
from tests.project import Project, daily_csv


@pytest.fixture(scope="module")
def visits():
    return generate(2, 30, 0, date(2023, 11, 10)).visits


def test_history_prints_what_the_file_says(project):
    project.init("date,site,visits\n2023-01-03,007,5\n2023-01-02,007,4\n2023-01-05,007,0\n")
    assert project.history().rows() == [
        ("2023-01-02", "007", 4, "observed"),
        ("2023-01-03", "007", 5, "observed"),
        ("2023-01-04", "007", None, "missing"),
        ("2023-01-05", "007", 0, "observed"),
    ]


def test_visits_and_their_hourly_and_daily_counts_agree(tmp_path, visits):
    keys = ["region", "site", "triage"]
    wall = pl.col("arrival").dt.replace_time_zone(None)
    shapes = {
        "visits": visits,
        "hourly": visits.group_by(wall.dt.truncate("1h").alias("hour"), *keys).len("arrivals"),
        "daily": visits.group_by(wall.dt.date().alias("date"), *keys).len("visits"),
    }
    histories = []
    for kind, table in shapes.items():
        project = Project(tmp_path / kind)
        project.init(table)
        assert f'kind = "{kind}"' in project.config.read_text()
        histories.append(project.history())
    assert histories[0]["count"].sum() == len(visits)
    assert histories[0].equals(histories[1]) and histories[0].equals(histories[2])


def test_no_visit_is_lost_when_the_clocks_change(project):
    stamps = ["2023-03-26 01:30", "2023-10-29 01:30", "2023-10-29 01:30", "2023-10-29 09:00"]
    project.init("\n".join(["arrival,site", "2023-03-26 14:00,A", *(f"{s},A" for s in stamps)]))
    hours = project.history("hour")
    assert hours["count"].sum() == 5
    lengths = dict(hours.group_by(pl.col("time").str.head(10)).len().rows())
    assert (lengths["2023-03-26"], lengths["2023-10-29"]) == (23, 25)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").encode("cp1252"),
        lambda text: text.replace(",B,", ",B.,", 1).replace(",B,", ",\uff22,", 1),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("date,site,visits", " Date , SITE , Visits").replace(
            ",B,", ",b ,", 3
        ),
        lambda text: "\n".join(text.split()[:1] + random.Random(0).sample(text.split()[1:], 120)),
    ],
)
def test_a_file_saved_another_way_gives_the_same_history(tmp_path, resave):
    clean, other, text = (
        Project(tmp_path / "a"),
        Project(tmp_path / "b"),
        daily_csv(sites=("Évora", "B")),
    )
    clean.init(text)
    other.init(resave(text))
    assert other.history().equals(clean.history())


def test_an_overlapping_export_replaces_its_period_and_keeps_the_rest(project, visits):
    day = pl.col("arrival").dt.date()
    project.init(visits.filter(day < date(2023, 11, 1)))
    project.cli("ingest")
    assert "Nothing new" in project.cli("ingest").stdout
    removed = (day == date(2023, 10, 27)) & (pl.col("triage") == 5)
    project.write(visits.filter(day >= date(2023, 10, 25), ~removed))
    assert project.history()["count"].sum() == len(visits.filter(~removed))


def test_a_late_entry_does_not_wipe_the_weeks_before_the_export(project, visits):
    day = pl.col("arrival").dt.date()
    late = visits.slice(900, 1).with_columns(triage=pl.lit(9, pl.Int64))
    project.init(visits.filter(day < date(2023, 11, 9)))
    project.cli("ingest")
    project.write(pl.concat([late, visits.filter(day == date(2023, 11, 9))]))
    assert project.history()["count"].sum() == len(visits) + 1


def test_a_few_bad_rows_are_set_aside_with_their_numbers(project):
    project.init(
        daily_csv() + "someday,A,4\n2100-01-01,A,4\n2023-03-03,A,-4\n2023-03-02,Total,200\n"
    )
    said = project.cli("ingest").stdout
    for expected in ("row 122, column 'date'", "row 123", "row 124, column 'visits'", "row 125"):
        assert expected in said
    assert len(project.history()) == 120


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (daily_csv().replace("2023-02", "later"), "56 of 120 rows cannot be used"),
        (daily_csv().replace("visits", "vists"), "Did you mean 'vists'"),
        (daily_csv() + "2023-01-02,A,1\n", "rows 2 and 122: two counts"),
        ("date,site,visits\n" + "".join(f"2023-0{m}-01,A,900\n" for m in range(1, 7)), "monthly"),
        (daily_csv().partition("\n")[2], "not a header"),
        ("date,site,visits\n", "only a header"),
        ("", "empty"),
        (bytes(range(256)) * 4, "data.csv"),
    ],
)
def test_bad_input_is_refused_and_the_store_stays_as_it_was(project, text, says):
    project.init(daily_csv())
    project.cli("ingest")
    before = project.store_contents()
    project.write(text)
    for command in ("check", "ingest", "run"):
        message = project.cli(command, code=2).stderr
        assert "data.csv" in message and says in message
    assert project.store_contents() == before


def test_a_visit_logs_other_columns_reach_neither_the_store_nor_a_message(project, visits):
    log = visits.with_columns(patient=pl.lit("ZZ-SECRET"), age=7777777).write_csv()
    said = project.init(log + "ZZ-SECRET,,North,Riverside,1,ZZ-SECRET,7777777\n").output
    said += project.cli("ingest").output
    (stored,) = (project.folder / "store" / "tables").iterdir()
    everything = said + pl.read_parquet(stored).write_csv() + project.config.read_text()
    assert "set aside" in said
    assert "SECRET" not in everything and "7777777" not in everything


def test_init_and_check_change_nothing(project):
    project.init(daily_csv())
    assert "A: complete through 2023-03-02" in project.cli("check").stdout
    assert "already exists" in project.init(daily_csv(), code=2).stderr
    assert {path.name for path in project.folder.iterdir()} == {"data.csv", "forecaster.toml"}


@pytest.mark.parametrize("cell", ["", "N/A", "#DIV/0!", "-1"])
def test_an_unreadable_hour_is_missing_and_not_zero(project, cell):
    cells = [cell if hour == 30 else "3" for hour in range(72)]
    rows = (
        f"2023-01-0{2 + hour // 24} {hour % 24}:00,{count}\n" for hour, count in enumerate(cells)
    )
    project.init("hour,arrivals\n" + "".join(rows))
    assert project.history("hour").row(30)[2:] == (None, "missing")
    assert project.history()["state"].to_list() == ["observed", "incomplete", "observed"]


def test_a_misspelt_site_on_one_day_is_not_forecast(project):
    project.init(daily_csv().replace("2023-02-25,A,", "2023-02-25,Aa,"))
    assert set(project.daily("2023-03-03")["site"]) == {None, "A", "B"}
