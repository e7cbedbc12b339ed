from datetime import date, timedelta

import polars as pl
import pytest

from tests.project import FIRST, daily_csv

ISSUE = FIRST + timedelta(60)  # A Friday.


def shifts(project, role="nurse"):
    return pl.read_parquet(project.run(ISSUE, "--no-email") / "staffing.parquet").filter(role=role)


def with_roster(project, text):
    project.init(daily_csv())
    project.plan("roster", text)


def test_nurses_are_the_fixed_posts_plus_the_peak_over_the_ratio(project):
    project.init(daily_csv())
    project.edit("# patients_each = 4", "patients_each = 3")
    table = shifts(project)
    assert len(table) == 2 * 2 * 28
    assert (table["needed"] == 2 + (table["peak_occupancy"] / 3).ceil()).all()
    assert set(table["hour_profile"]) == set(table["stays"]) == {"assumed"}


def test_a_category_with_its_own_ratio_needs_more_nurses(project):
    project.init(daily_csv(sites=("Resus", "Minor")).replace("site", "triage"))
    even = shifts(project)
    project.edit('# ratios = { "1" = 1, "2" = 2 }', "ratios = { resus = 1 }")
    assert ((shifts(project)["needed"] - 2) / (even["needed"] - 2)).mean() == pytest.approx(
        2.5, abs=0.25
    )
    project.edit("resus = 1", "resuss = 1")
    assert "Did you mean 'resus'" in project.cli("check", code=2).stderr


def test_a_night_shift_is_shorter_when_the_clocks_go_forward(project):
    project.init(daily_csv())
    hours = (
        shifts(project)
        .group_by(hours=(pl.col("end") - pl.col("start")).dt.total_hours())
        .agg(pl.col("date").unique())
    )
    assert hours.filter(pl.col("hours") != 12).rows() == [(11, [date(2023, 3, 25)])]


def test_a_closed_site_needs_no_staff(project):
    project.init(daily_csv())
    project.plan("events", "kind,place,first,last\nclosure,a,2023-03-06,2023-03-07")
    closed = shifts(project).filter(pl.col("needed") == 0)
    assert closed.select("site", pl.col("date").dt.day(), "shift", "arrivals").rows() == [
        ("A", 6, "day", 0),
        ("A", 6, "night", 0),
        ("A", 7, "day", 0),
    ]


def test_a_dated_roster_row_overrides_the_weekly_pattern(project):
    with_roster(project, "site,date,shift,heads\nA,Fri,Day,30\na,2023-03-10,day,1\n")
    table = shifts(project).drop_nulls("rostered")
    assert table["rostered"].to_list() == [30, 1, 30, 30]
    assert table["short"].to_list() == [0, table["needed"][1] - 1, 0, 0]


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("Z,Mon,day,3", "'Z' is not one site"),
        ("A,Mon,nite,3", "Did you mean 'night'"),
        ("A,someday,day,3", "column 'date'"),
        ("A,Mon,day,2.5", "column 'heads'"),
        ("A,Tuesday,day,4", "repeats"),
    ],
)
def test_a_bad_roster_row_is_named(project, row, says):
    with_roster(project, f"site,date,shift,heads\nA,Tue,day,3\n{row}\n")
    message = project.cli("check", code=2).stderr
    assert "roster.csv, row 3" in message and says in message


def test_a_network_with_no_site_level_gets_no_shifts(project):
    project.init(daily_csv().replace("site", "region"))
    folder = project.run(ISSUE)
    assert {path.name for path in folder.glob("*.csv")} == {
        "daily.csv",
        "weekly.csv",
        "explanation.csv",
    }
    assert len(list(folder.glob("reports/*.pdf"))) == 4


def test_a_site_has_its_own_shifts_ratios_and_roles(project):
    project.init(daily_csv())
    project.add(
        '[staffing.sites.b]\nshifts = [{ name = "long", start = "07:30", end = "07:30" }]\n'
        "roles.nurse.fixed_posts = 5\nroles.doctor.planned = false\n"
        'roles.porter = { follows = "occupancy", patients_each = 10 }'
    )
    table = pl.read_parquet(project.run(ISSUE, "--no-email") / "staffing.parquet")
    assert sorted(table.select("site", "role", "shift").unique().rows()) == [
        *(("A", role, shift) for role in ("doctor", "nurse") for shift in ("day", "night")),
        ("B", "nurse", "long"),
        ("B", "porter", "long"),
    ]
    nurses = table.filter(site="B", role="nurse")
    assert (nurses["needed"] == 5 + (nurses["peak_occupancy"] / 4).ceil()).all()
    assert set(nurses["start"].dt.minute()) == {30}


def test_doctors_are_rostered_by_role_and_the_chance_falls_with_each_head(project):
    rows = [
        f"A,{ISSUE + timedelta(7 * week)},day,Doctors,{heads}"
        for week, heads in enumerate((2, 4, 9))
    ]
    with_roster(project, "\n".join(["site,date,shift,role,heads", *rows]))
    table = shifts(project, "doctor").drop_nulls("rostered")
    assert table["short"].to_list() == [table["needed"][0] - 2, max(table["needed"][1] - 4, 0), 0]
    sure, open_question, none = table["chance_short"]
    assert sure > 0.99 > open_question > 0.01 > none
    assert table["short"][0] <= table["hours_short"][0] <= 12 * table["short"][0]


def test_hours_that_no_shift_covers_are_a_shortfall(project):
    project.init(daily_csv(sites="A"))
    project.edit(
        "[staffing]", '[staffing]\nshifts = [{ name = "day", start = 7, end = 22, most = 99 }]'
    )
    gap = shifts(project).filter(shift="uncovered", date=ISSUE).row(-1, named=True)
    assert (gap["start"].hour, gap["end"].hour) == (22, 7) and gap["short"] == gap["needed"] > 2
    (page,) = (project.folder / "output").glob("*/reports/a-*.html")
    assert "22:00 to 07:00: need" in page.read_text()

    def next_report(days):
        return next(project.run(ISSUE + timedelta(days)).glob("reports/a-*.html")).read_text()

    assert "(was not short)" not in next_report(1)
    project.edit("start = 7, end = 22", "start = 7, end = 7")
    assert "uncovered: no longer short" in next_report(2)
    project.edit("start = 7, end = 7", "start = 7, end = 22")
    assert "(was not short)" in next_report(3)


def test_a_unit_that_shuts_on_the_half_hour_and_at_weekends_is_neither_short_nor_unusual(project):
    project.init(daily_csv(sites="A"))
    project.plan("sites", "site,open\nA,Mon-Fri 08:30-17:30")
    project.edit(
        "[staffing]", '[staffing]\nshifts = [{ name = "day", start = "08:30", end = "17:30" }]'
    )
    assert set(shifts(project)["shift"]) == {"day"}
    (page,) = (project.folder / "output").glob("*/reports/a-*.html")
    assert "below normal" not in page.read_text() and "(closed)" in page.read_text()


def test_need_past_a_shifts_limit_is_that_shifts_shortfall(project):
    with_roster(project, f"site,date,shift,heads\nA,{ISSUE},day,3")
    free = shifts(project).row(0, named=True)
    project.edit("# shifts = ", "shifts = ")
    project.edit("end = 19 }", "end = 19, most = 3 }")
    assert shifts(project).row(0, named=True) == free and free["short"] > 0
