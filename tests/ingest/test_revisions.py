import os
import threading
import time
from datetime import date

import polars as pl
import pytest

from forecaster.demo.network import generate
from forecaster.ingest import files
from tests.project import PLACE, Project, daily_csv

VISITS = generate(2, 20, 0, date(2023, 2, 1)).visits.with_row_index("visit_id", 4_000_000)
DAY = pl.col("arrival").dt.day()


def test_a_renamed_copy_counts_nothing_and_no_file_is_read_twice(project, monkeypatch):
    project.write(VISITS.drop("visit_id"), "drop/a.csv")
    project.init_path("drop/*.csv")
    project.cli("ingest")
    project.write(VISITS.drop("visit_id"), "drop/copy of a.csv")
    assert "Nothing new" in project.cli("ingest").stdout
    monkeypatch.setattr(files, "read_bytes", None)
    assert project.history()["count"].sum() == len(VISITS)


def test_a_later_export_corrects_and_removes_and_every_change_is_counted(project):
    project.write(VISITS.filter(DAY < 28), "drop/a.csv")
    project.init_path("drop")
    project.cli("ingest")
    later = VISITS.filter(DAY >= 25)
    corrected = pl.when(pl.int_range(pl.len()).is_in([10, 11])).then(9).otherwise("triage")
    project.write(
        later.with_columns(triage=corrected)
        .with_row_index()
        .filter(~pl.col("index").is_in([20, 21, 22]))
        .drop("index"),
        "drop/b.csv",
    )
    added = len(VISITS.filter(DAY >= 28))
    assert f"{added:,} added, 2 changed, 3 removed" in project.cli("ingest").stdout
    history = project.history()
    assert history["count"].sum() == len(VISITS) - 3
    assert history.filter(triage="9")["count"].sum() == 2


def test_one_sites_file_leaves_the_other_sites_alone(project):
    for (site,), log in VISITS.group_by("site"):
        project.write(log.drop("site", "region"), f"drop/{site}.csv")
    init = ("init", project.folder / "drop", *PLACE)
    assert "--site NAME" in project.cli(*init, code=2).stderr
    project.cli(*init, "--column", "site=(file)")
    counts = project.history().group_by("site").agg(pl.sum("count"))
    assert dict(counts.rows()) == dict(VISITS["site"].value_counts().rows())


def test_a_corrected_count_replaces_the_old_one_and_can_be_put_back(project):
    text = daily_csv()
    project.init(text)
    before = project.history()
    project.write(text.replace("2023-01-02,A,", "2023-01-02,A,1"))
    assert "0 added, 1 changed, 0 removed" in project.cli("ingest").stdout
    project.write(text)
    assert project.history().equals(before)


@pytest.mark.parametrize(
    ("header", "expected"), [("visit_id", [("3", 1)]), ("note", [("2", 2), ("3", 1)])]
)
def test_identical_rows_are_two_visits_unless_an_id_says_one(project, header, expected):
    project.init(
        f"arrival,triage,{header}\n" + "".join(f"2023-01-02 10:0{t},{t},V1\n" for t in (2, 2, 3))
    )
    assert project.history().select("triage", "count").rows() == expected


def test_an_id_that_names_patients_is_refused(project):
    message = project.init(VISITS.with_columns(pl.col("visit_id") % 3000), code=2).stderr
    assert "names a patient" in message


def test_ids_are_kept_only_as_hashes_keyed_to_a_private_store(tmp_path, project):
    hashes = []
    for one in (project, Project(tmp_path / "other")):
        one.init(VISITS)
        one.cli("ingest")
        stored = pl.read_parquet(one.folder / "store/tables")
        assert stored.columns == [
            "time",
            "departure",
            "region",
            "site",
            "triage",
            "id",
            "file",
            "digest",
        ]
        assert not any(b"4000" in value for value in stored["id"])
        assert (one.folder / "store").stat().st_mode & 0o777 == 0o700
        hashes.append(set(stored["id"]))
    assert len(hashes[0]) == len(VISITS) and not hashes[0] & hashes[1]


def test_a_file_that_is_still_being_copied_is_left_for_the_next_run(project):
    first, second = daily_csv(days=30), daily_csv(days=30, first=date(2023, 2, 1))
    project.write(first, "drop/a.csv")
    project.write("half a ro", "drop/c.csv.part")
    project.init_path("drop")
    done = threading.Event()

    def copy_slowly(file):
        for character in second:
            file.write(character)
            file.flush()
            done.wait(0.02)

    with (project.folder / "drop/b.csv").open("w") as file:
        copier = threading.Thread(target=copy_slowly, args=[file])
        copier.start()
        time.sleep(0.1)
        said = project.cli("ingest").output
        done.set()
        copier.join()
    assert "b.csv is still being written" in said and "b.csv: read" not in said
    assert len(project.history()) == 120


def test_hours_outrank_days_and_a_disagreement_is_reported(project):
    daily = VISITS.group_by("region", "site", date=pl.col("arrival").dt.date()).len("visits")
    wrong = daily.with_columns(pl.col("visits") + 7 * (pl.col("date") == date(2023, 1, 20)))
    project.write(VISITS.filter(DAY >= 18).drop("triage"), "log.csv")
    project.write(wrong, "daily.csv")
    project.init_path("log.csv", "daily.csv")
    assert project.history()["count"].sum() == len(VISITS)
    assert "sources disagree (hours are used): 1 day (2023-01-20)" in project.cli("check").stdout


def test_check_gives_each_sites_health_also_after_ingest(project):
    counts = pl.read_csv(daily_csv(days=90, sites=("A", "B", "C")).encode())
    day, site, visits = pl.col("date"), pl.col("site"), pl.col("visits")
    counts = counts.filter(
        (site != "C") | (day < "2023-02-01"),
        (site != "A") | ~day.is_between(pl.lit("2023-01-10"), pl.lit("2023-01-12")),
    )
    changed = (
        pl.when(site="A", date="2023-02-07")
        .then(0)
        .when(site="A", date="2023-02-09")
        .then(-5)
        .when(site == "B", day >= "2023-03-01")
        .then(2 * visits)
        .otherwise(visits)
    )
    project.init(counts.with_columns(visits=changed))
    project.cli("ingest")
    lines = project.cli("check").stdout.splitlines()
    start = lines.index("A: complete through 2023-04-01")
    assert lines[start + 1 : start + 5] == [
        "  missing: 4 days (2023-01-10 to 2023-01-12, 2023-02-09)",
        "  suspected feed fault, or ignored: 1 day (2023-02-07)",
        "  rows set aside, negative or impossibly large: 1",
        "B: complete through 2023-04-01",
    ]
    assert lines[start + 5].startswith("  level shift on 2023-03-01: +")
    assert "C: complete through 2023-01-31; inactive" in lines[start + 6]


def after_exports(project, *exports):
    """The history once each (name, table) has been dropped in the folder and ingested in turn."""
    for name, table in exports:
        project.write(table, f"drop/{name}.csv")
        if not project.config.exists():
            project.init_path("drop")
        history = project.history()
    return history


def test_a_file_of_late_entries_alone_removes_nothing(project):
    late = pl.col("visit_id").is_in([4_001_000, 4_001_600, 4_003_000])
    history = after_exports(project, ("a", VISITS.filter(~late)), ("late", VISITS.filter(late)))
    assert history["count"].sum() == len(VISITS)


def test_corrections_to_two_days_leave_the_days_between(project):
    fixes = "date,site,visits\n2023-01-10,A,111\n2023-01-14,A,112\n"
    history = after_exports(project, ("a", daily_csv()), ("fixes", fixes))
    assert set(history["state"]) == {"observed"}
    assert history.filter(site="A")["count"].gather([8, 12]).to_list() == [111, 112]


@pytest.mark.parametrize("rows_of_b", [0, 1])
def test_a_site_that_fails_in_one_export_keeps_its_history(project, rows_of_b):
    short = VISITS.filter(
        (pl.col("site") == "Riverside") | (pl.int_range(pl.len()).over("site") < rows_of_b)
    )
    assert after_exports(project, ("a", VISITS), ("a", short))["count"].sum() == len(VISITS)


def test_a_site_renamed_in_the_same_file_is_not_counted_twice(project):
    history = after_exports(project, ("a", daily_csv()), ("a", daily_csv(sites=("A", "C"))))
    assert set(history["site"]) == {"A", "C"}


@pytest.mark.parametrize("sources", [["drop"], ["drop/1.csv", "drop/2.csv"]])
def test_a_file_per_category_adds_up(project, sources):
    log = VISITS.with_columns(triage=1 + pl.col("triage") % 2)
    for (triage,), part in log.group_by("triage"):
        project.write(part, f"drop/{triage}.csv")
    project.init_path(*sources)
    assert project.history()["count"].sum() == len(VISITS)


def test_old_data_never_overwrites_a_correction(project):
    fix = "date,site,visits\n2023-01-10,A,111\n"
    after_exports(project, ("a", daily_csv()), ("fix", fix), ("copy", daily_csv()))
    project.add('[aliases.site]\nZ = "B"')
    assert project.history()["count"][16] == 111
    os.utime(project.write(daily_csv(days=20), "drop/backfill.csv"), (0, 0))
    assert project.history()["count"][16] == 111


@pytest.mark.parametrize("content", ["", "date,site,visits\n"])
def test_an_empty_export_in_a_folder_stops_nothing(project, content):
    assert len(after_exports(project, ("a", daily_csv()), ("b", content))) == 120


def test_rows_in_another_order_give_the_same_run(tmp_path):
    outputs = []
    for name, log in (("a", VISITS), ("b", VISITS.sample(fraction=1, shuffle=True, seed=0))):
        project = Project(tmp_path / name)
        project.init(log)
        folder = project.run("2023-02-01", "--no-email")
        outputs.append({path.name: path.read_text() for path in folder.glob("*.csv")})
    assert len(outputs[0]) == 6 and outputs[0] == outputs[1]


def test_files_chosen_by_the_date_of_discharge_add_up(project):
    left = VISITS.drop_nulls().with_columns(pl.col("departure") + pl.duration(hours=6))
    days = left.sort("departure").group_by(
        pl.col("departure").dt.date().alias("day"), maintain_order=True
    )
    history = after_exports(
        project, *((str(day), log.drop("day", strict=False)) for (day,), log in days)
    )
    assert history["count"].sum() == len(left)


def test_the_order_of_dates_that_init_saw_serves_for_later_files(project):
    exports = (
        ("1", "date,site,visits\n28/02/2023,A,9\n"),
        ("2", "date,site,visits\n01/03/2023,A,8\n"),
    )
    assert after_exports(project, *exports)["time"].to_list() == ["2023-02-28", "2023-03-01"]


def test_a_log_that_has_lost_its_header_shows_no_cell(project):
    project.init(VISITS)
    project.write("Secret Name,9430000000,01Feb2023:00:17:00,Riverside\n" * 3)
    assert "Secret" not in project.cli("ingest", code=2).output


def test_late_entries_add_to_a_log_that_has_dates_alone(project):
    log = VISITS.select("visit_id", "site", date=pl.col("arrival").dt.date())
    is_late = pl.col("visit_id") % 500 == 0
    project.write(log.filter(~is_late), "drop/a.csv")
    project.init_path("drop")
    project.cli("ingest")
    project.write(log.filter(is_late), "drop/b.csv")
    assert project.history()["count"].sum() == len(log)


def counts_every(period):
    time = pl.col("arrival").dt.truncate(period)
    return VISITS.group_by("site", time=time).len("arrivals").sort("time")


def test_two_files_may_share_an_hour_and_whole_hours_replace_their_parts(project):
    quarters = counts_every("15m")
    is_early = pl.col("time") < quarters["time"].max().replace(day=20, hour=12, minute=30)
    project.write(quarters.filter(is_early), "drop/a.csv")
    project.init_path("drop")
    project.cli("ingest")
    project.write(quarters.filter(~is_early), "drop/b.csv")
    assert project.history()["count"].sum() == len(VISITS)
    project.write(counts_every("1h").filter(pl.col("time").dt.day() > 25), "drop/c.csv")
    assert project.history()["count"].sum() == len(VISITS)


@pytest.mark.parametrize(("period", "later"), [("15m", 0), ("1h", 59)])
def test_hours_sent_again_under_other_stamps_count_once(project, period, later):
    again = counts_every(period).with_columns(pl.col("time") + pl.duration(minutes=later))
    project.write(counts_every("1h"), "drop/a.csv")
    project.init_path("drop")
    project.cli("ingest")
    project.write(again, "drop/b.csv")
    assert project.history()["count"].sum() == len(VISITS)


def test_a_site_that_a_rolling_file_stops_naming_keeps_its_few_rows_there(project):
    rows = pl.read_csv(daily_csv(140).encode(), try_parse_dates=True)
    is_late = pl.col("date") >= date(2023, 1, 20)
    stalls = (pl.col("site") == "A") | (pl.col("date") < date(2023, 1, 22))
    project.write(rows.filter(~is_late), "drop/base.csv")
    project.write(rows.filter(is_late, stalls), "drop/latest.csv")
    project.init_path("drop")
    project.cli("ingest")
    project.write(rows.filter(pl.col("date") >= date(2023, 1, 10), site="A"), "drop/latest.csv")
    assert project.history()["count"].sum() == rows.filter(stalls)["visits"].sum()
