"""Each shape of file, and each way of saving it, gives the history of the tidy one."""

import gzip
import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
import xlwt

from forecaster.demo.network import generate
from tests.project import Project

VISITS = generate(2, 16, 0, date(2023, 2, 1)).visits.drop("region")
VISITS = VISITS.filter(pl.col("departure") - pl.col("arrival") < pl.duration(days=1))
VISITS = VISITS.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
ARRIVAL = pl.col("arrival")
BY_TRIAGE = (
    VISITS.group_by(ARRIVAL.dt.date().alias("date"), "site", "triage")
    .len("visits")
    .sort("date", "site", "triage")
)
DAILY = BY_TRIAGE.group_by("date", "site", maintain_order=True).agg(pl.sum("visits"))
HOURLY = (
    VISITS.group_by(ARRIVAL.dt.truncate("1h").alias("hour"), "site")
    .len("arrivals")
    .sort("hour", "site")
)
HOUR = pl.col("hour")


def xlsx(sheets, title=False):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, table in sheets.items():
            table.write_excel(book, name, position="B4" if title else "A1")
            if title:
                book.get_worksheet_by_name(name).write_row("A1", ["ED report", "2023-02-02"])
    return file.getvalue()


def xls(table):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([table.columns, *table.rows()]):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str="D-MMM-YY" if isinstance(cell, date) else "General")
            sheet.write(row, column, cell, style)
    book.save(file)
    return file.getvalue()


def parquet(table):
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


def by_hour(name):
    table = HOURLY.with_columns(date=HOUR.dt.date(), hour=HOUR.dt.hour()).sort("hour")
    wide = table.pivot("hour", index=["date", "site"], values="arrivals")
    return wide.rename(lambda h: name(int(h)) if h.isdigit() else h).with_columns(Total=99)


def by_triage(names):
    wide = BY_TRIAGE.sort("triage").pivot("triage", index=["date", "site"], values="visits")
    return wide.rename(dict(zip("12345", names, strict=True)))


def two_header_rows():
    a, b = (
        part.drop("site").sort("date")
        for part in by_triage([f"Tri_{n}" for n in range(1, 6)]).sort("site").partition_by("site")
    )
    lines = a.join(b, "date").write_csv(null_value="N/A").replace("_right", "")
    return ",Kingsmoor,,,,,Riverside,,,,\n" + lines


def split_visits(departure_date):
    departure = pl.col("departure")
    columns = {"Arrival Date": ARRIVAL.dt.date(), "Arrival Time": ARRIVAL.dt.strftime("%H:%M")}
    columns |= {"Departure Date": departure.dt.date()} if departure_date else {}
    return VISITS.select(
        "site", "triage", **columns, **{"Departure Time": departure.dt.strftime("%H:%M")}
    )


WIDE = DAILY.pivot("site", index="date", values="visits")
SERIAL = (pl.col("date") - date(1899, 12, 30)).dt.total_days()
EARLY = pl.col("date") < date(2023, 1, 25)
SHAPES = {
    "site per column": (DAILY, lambda: WIDE),
    "site per column, with their sum": (
        DAILY,
        lambda: WIDE.with_columns(calls=pl.sum_horizontal(pl.exclude("date"))),
    ),
    "blank date header": (DAILY, lambda: WIDE.write_csv().replace("date", "")),
    "title, footer and blank rows": (
        DAILY,
        lambda: "Report\nRun on,2023-02-02\n\n" + DAILY.write_csv() + ",,\nTotal,,9\n",
    ),
    "gzip": (DAILY, lambda: gzip.compress(DAILY.write_csv().encode())),
    "parquet": (DAILY, lambda: parquet(DAILY.cast({"visits": pl.Float64}))),
    "date serials": (DAILY, lambda: DAILY.with_columns(date=SERIAL)),
    "old Excel": (DAILY, lambda: xls(DAILY)),
    "Excel under a title": (DAILY, lambda: xlsx({"data": DAILY}, title=True)),
    "a sheet per period, and notes": (
        DAILY,
        lambda: xlsx(
            {
                "notes": pl.DataFrame({"note": ["x"]}),
                "a": DAILY.filter(EARLY),
                "b": DAILY.filter(~EARLY),
            }
        ),
    ),
    "a sheet per site": (
        DAILY,
        lambda: xlsx({s: t.drop("site") for (s,), t in DAILY.group_by("site")}),
    ),
    "other names": (
        DAILY,
        lambda: DAILY.rename({"date": "Tag", "site": "Klinik", "visits": "Attendances"}),
    ),
    "undated visits": (BY_TRIAGE, lambda: VISITS.select(ARRIVAL.dt.date(), "site", "triage")),
    "triage per column": (BY_TRIAGE, lambda: by_triage([f"Triage {n}" for n in range(1, 6)])),
    "the paper's columns": (
        BY_TRIAGE,
        lambda: by_triage(["M8", "M7", "M6", "M4", "M2"]).rename({"site": "D0"}),
    ),
    "two header rows": (BY_TRIAGE, two_header_rows),
    "hour per column": (HOURLY, lambda: by_hour(str)),
    "hour spans per column": (HOURLY, lambda: by_hour(lambda h: f"{h:02}:00-{h:02}:59")),
    "hours 1 to 24 per column": (HOURLY, lambda: by_hour(lambda h: f"H{h + 1}")),
    "date and hour": (
        HOURLY,
        lambda: HOURLY.with_columns(date=HOUR.dt.date(), hour=HOUR.dt.hour()),
    ),
    "date and hour ending": (
        HOURLY,
        lambda: HOURLY.with_columns(date=HOUR.dt.date(), hour=HOUR.dt.hour() + 1),
    ),
    "four time columns": (
        HOURLY,
        lambda: HOURLY.with_columns(
            year=HOUR.dt.year(), month=HOUR.dt.month(), day=HOUR.dt.day(), hour=HOUR.dt.hour()
        ),
    ),
    "quarter hours": (
        HOURLY,
        lambda: VISITS.group_by(ARRIVAL.dt.truncate("15m").alias("time"), "site").len("count"),
    ),
    "visits with date and time apart": (VISITS, lambda: split_visits(True)),
    "visits in Excel": (VISITS, lambda: xlsx({"log": VISITS})),
    "visits in Excel, time apart": (
        VISITS,
        lambda: xlsx(
            {"log": VISITS.select("site", "triage", date=ARRIVAL.dt.date(), time=ARRIVAL.dt.time())}
        ),
    ),
    "visits in Parquet, with a zone": (
        VISITS,
        lambda: parquet(
            VISITS.with_columns(
                ARRIVAL.dt.replace_time_zone("Europe/London").dt.convert_time_zone("Asia/Tokyo")
            )
        ),
    ),
    "visits with AM or PM apart": (
        VISITS,
        lambda: VISITS.select(
            "site",
            "triage",
            date=ARRIVAL.dt.date(),
            time=ARRIVAL.dt.strftime("%I:%M"),
            half=ARRIVAL.dt.strftime("%p"),
        ),
    ),
    "visits from SAS": (VISITS, lambda: VISITS.write_csv(datetime_format="%d%b%Y:%T")),
    "a total with an ordinary name": (
        BY_TRIAGE,
        lambda: pl.concat(
            [
                BY_TRIAGE,
                BY_TRIAGE.group_by("date", "triage")
                .agg(pl.sum("visits"))
                .with_columns(site=pl.lit("England")),
            ],
            how="diagonal",
        ),
    ),
    "visits the American way": (
        VISITS,
        lambda: VISITS.write_csv(datetime_format="%-m/%-d/%Y %-I:%M %p"),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_gives_the_tidy_files_history(tmp_path, shape):
    tidy, make = SHAPES[shape]
    unit = "hour" if tidy is HOURLY or tidy is VISITS else "day"
    clean, other = Project(tmp_path / "a"), Project(tmp_path / "b")
    clean.init(tidy)
    other.init(make(), name="extract.xls")  # The content decides, not the name.
    assert other.history(unit).equals(clean.history(unit))


@pytest.mark.parametrize("departure_date", [True, False])
def test_a_departure_after_midnight_is_on_the_next_day(project, departure_date):
    project.init(split_visits(departure_date))
    project.cli("ingest")
    stored = pl.read_parquet(project.folder / "store/tables")
    assert (stored["departure"] - stored["time"]).equals(VISITS["departure"] - VISITS["arrival"])


def test_what_a_total_has_beyond_its_categories_is_unknown(project):
    project.init("date,M1,M2,M5,M8\n2023-01-02,20,9,2,1\n2023-01-03,15,14,1,N/A\n")
    found = project.history().select("triage", "count").rows()
    assert found == [("1", 1), ("5", 9), ("unknown", 10), ("1", 0), ("5", 14), ("unknown", 1)]


def test_a_site_column_added_later_is_read_whatever_its_name(project):
    project.init(WIDE.with_columns(Dia=80))
    project.write(WIDE.with_columns(Dia=80, New=40))
    assert set(project.history()["site"]) == {"Dia", "Kingsmoor", "New", "Riverside"}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("month,site,visits\n2023-01,A,900\n2023-02,A,950\n", "monthly totals"),
        (
            "date,visits\n"
            + "".join(f"01/{m:02}/{y},900\n" for y in (2022, 2023) for m in range(1, 13)),
            "date_order",
        ),
        (HOURLY.rename({"arrivals": "patients present"}), "occupancy in 'patients present'"),
        ("site,beds,updated\nA,4,2023-01-02 10:45\nB,7,2023-01-02 10:45\n", "snapshot"),
        ("hour,Mon,Tue,Wed\n0,5,6,7\n1,4,4,3\n", "no column of dates"),
        (DAILY.rename({"visits": "adults"}).with_columns(children=3), "--column count=NAME"),
        (VISITS.select("site", seen=ARRIVAL, done="departure"), "--column time=NAME"),
        (DAILY.select("date", Klinik="site", Faelle="visits"), "--kind visits"),
        (xlsx({"all": VISITS, "copy": VISITS.head(300)}), "--sheet"),
        (pl.concat([VISITS, VISITS.tail(2000)]), "--column id=NAME"),
        (pl.concat(DAILY.with_columns(sex=pl.lit(sex)) for sex in "FM"), "--add-repeats"),
        (
            VISITS.select(ARRIVAL.dt.date(), visit_number=pl.int_range(pl.len()) % 3),
            "names a patient",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_not_arrivals_or_is_ambiguous_is_refused_with_the_way_out(project, content, says):
    assert says in project.init(content, code=2).stderr
    assert not project.config.exists()


def test_options_settle_what_init_cannot_tell(project):
    project.init(DAILY.select("date", Klinik="site", Faelle="visits"), "--column", "count=faelle")
    assert project.history()["count"].sum() == len(VISITS)
    assert 'columns.site = "Klinik"' in project.config.read_text()


def test_a_false_z_is_settled_by_a_setting(project):
    hours = pl.datetime_range(datetime(2023, 7, 1), datetime(2023, 7, 2, 23), "1h", eager=True)
    project.init("hour,arrivals\n" + "".join(f"{h:%FT%T}Z,{h.hour + 1}\n" for h in hours))
    assert project.history("hour").filter(count=1)["time"][0] == "2023-07-01T01:00:00+01:00"
    project.edit('# stamps = "as-written"', 'stamps = "local"')
    assert project.history()["count"].to_list() == [300, 300]
