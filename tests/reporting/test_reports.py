import html
import json
import re
from datetime import date, timedelta
from email import message_from_bytes

import polars as pl
import pypdfium2
import pytest
from click.testing import CliRunner

from forecaster.cli import main
from forecaster.reporting import render
from tests.project import daily_csv


def pdf_text(path):
    pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))
    return " ".join(" ".join(pages).split())


def table_rows(page, kind):
    body = re.search(rf'<table class="{kind}[ "].*?<tbody>(.*?)</tbody>', page.read_text(), re.S)[1]
    cells = (re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row) for row in body.split("</tr>")[:-1])
    return [
        [
            html.unescape(re.sub("<small>.*|<.*?>|,(?=\\d)", "", cell)).replace("\xa0", " ").strip()
            for cell in row
        ]
        for row in cells
    ]


def test_the_demo_writes_every_table_and_labels_every_report(demo):
    for table in ("daily", "hourly", "staffing", "occupancy"):
        assert len(pl.read_csv(demo / f"{table}.csv")) == len(
            pl.read_parquet(demo / f"{table}.parquet")
        )
    percentiles = ["p2.5", "p5", "p10", "p25", "p50", "p75", "p90", "p95", "p97.5"]
    hourly = pl.read_csv(demo / "hourly.csv")
    assert hourly.columns == [
        "issued",
        "time",
        "region",
        "site",
        "triage",
        "mean",
        *percentiles,
        "model",
    ]
    assert len(hourly) == 168 * (1 + 3 + 4 + 20)
    assert re.fullmatch(r".*T00:00:00\+0[01]:00", hourly["time"][0])
    pdfs = list(demo.glob("reports/*.pdf"))
    assert len(pdfs) == len(list(demo.glob("mail/*.eml"))) == 1 + 3 + 4 + 1
    assert all("Generated data" in pdf_text(pdf) for pdf in pdfs)
    assert list(json.loads((demo / "run.json").read_text())["fallbacks"]) == ["hierstt", "lightgbm"]


def test_the_demo_does_not_overwrite_a_users_folder(tmp_path):
    (tmp_path / "visits.csv").write_text("mine")
    assert CliRunner().invoke(main, ["demo", str(tmp_path)]).exit_code == 2
    assert (tmp_path / "visits.csv").read_text() == "mine"


def test_printed_parts_add_to_printed_totals(demo):
    network = {
        row[0]: [int(n) for n in row[1:9]]
        for row in table_rows(demo / "reports/network.html", "parts")
    }
    (page,) = demo.glob("reports/riverside-*.html")
    *categories, site = ([int(n) for n in row[1:]] for row in table_rows(page, "parts"))

    def add(*rows):
        return [sum(column) for column in zip(*rows, strict=True)]

    assert add(*categories) == site == network["Riverside"]
    assert add(network["Riverside"], network["Oakfield"]) == network["North"]
    assert add(network["North"], network["Central"], network["South"]) == network["Total"]
    (north,) = demo.glob("reports/north-*.html")
    assert [int(n) for n in table_rows(north, "parts")[-1][1:9]] == network["North"]


def test_days_and_hours_short_are_the_runs(demo):
    daily = pl.read_parquet(demo / "daily.parquet").filter(pl.col("region").is_null())
    text = pdf_text(demo / "reports/network.pdf")
    printed = re.findall(
        r"<b>([\d,]+)</b><small>(.*?)<", (demo / "reports/network.html").read_text()
    )
    del printed[7::8]
    assert printed == [
        (f"{r['mean']:,.0f}", f"{r['p10']:,} to {r['p90']:,}") for r in daily.to_dicts()
    ]
    assert all(likely in text for _, likely in printed)
    shifts = pl.read_parquet(demo / "staffing.parquet").filter(role="nurse")
    *regions, total = table_rows(demo / "reports/network.html", "hours")
    assert sum(map(int, total[1:])) == shifts["hours_short"].sum()
    for name, *weeks in regions:
        assert sum(map(int, weeks)) == shifts.filter(region=name)["hours_short"].sum()


def test_the_workbook_is_the_places_rows_of_the_staffing_table(demo):
    (path,) = demo.glob("reports/north-*.xlsx")
    cells = pl.read_excel(path, has_header=False, infer_schema_length=0, drop_empty_rows=False)
    sheet = pl.read_excel(path, read_options={"header_row": cells.to_series().index_of("Region")})
    shifts = pl.read_parquet(demo / "staffing.parquet").filter(region="North")
    for name in ("site", "date", "shift", "role", "needed", "rostered", "short"):
        assert sheet[name.capitalize()].to_list() == shifts[name].to_list()


def test_the_shift_table_is_the_runs_on_the_page_and_in_the_pdf(demo):
    (page,) = demo.glob("reports/riverside-*.html")
    shifts = pl.read_parquet(demo / "staffing.parquet").filter(site="Riverside").head(28).to_dicts()
    text = pdf_text(page.with_suffix(".pdf"))
    for printed, *roles in zip(table_rows(page, "shifts"), shifts[::2], shifts[1::2], strict=True):
        s = roles[0]
        expected = [
            round(s["arrivals"]),
            f"{s['arrivals_p10']}\u2013{s['arrivals_p90']}",
            s["peak_occupancy"],
        ]
        assert printed[2:5] == [str(value) for value in expected]
        for s, (needed, rostered, risk) in zip(roles, (printed[5:8], printed[8:]), strict=True):
            assert (needed, rostered) == (
                str(s["needed"]),
                f"{'▼' * bool(s['short'])}{s['rostered']}",
            )
            assert int(risk.strip("<>%")) == pytest.approx(100 * s["chance_short"], abs=5)
        assert " ".join(printed[2:]) in text


def test_a_short_shift_heads_the_report_and_the_next_says_what_changed(project):
    project.init(daily_csv(sites="A"))
    project.plan("roster", "date,shift,heads\n2023-03-04,night,1\n2023-03-05,day,30")
    (first,) = project.run("2023-03-02").glob("reports/a-*.pdf")
    needed = pl.read_csv(first.parent.parent / "staffing.csv").filter(rostered=1)["needed"].item()
    assert (
        f"1 shift short in the next 7 days • Sat 4 Mar, night: need {needed} nurses, 1 rostered"
        in pdf_text(first)
    )
    project.write("date,shift,heads\n2023-03-04,night,30\n2023-03-05,day,1", "roster.csv")
    project.plan(
        "events", "kind,place,first,last,percent,name\nadjust,A,2023-03-06,2023-03-07,50,Fair"
    )
    text = pdf_text(next(project.run("2023-03-03").glob("reports/a-*.pdf")))
    assert "Since the report of Thu 2 Mar" in text and re.search(r"7 days are up 1\d%", text)
    assert f"Sat 4 Mar, night: no longer short of nurses (was {needed - 1} short)" in text
    assert re.search(r"Sun 5 Mar, day: now \d+ nurses short", text)
    assert re.search(
        r"Mon 6 Mar to Tue 7 Mar: \d\d% above normal( on average)?, mainly from a closure or adj",
        text,
    )


def test_the_worst_short_shifts_are_listed_and_built_in_ratios_are_named(project):
    project.init(daily_csv(sites="A", size=300))
    days = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    rows = [
        f"{day},{shift},{1 if day == 'Wed' else 9}" for day in days for shift in ("day", "night")
    ]
    project.plan("roster", "\n".join(["date,shift,heads", *rows]))
    text = pdf_text(next(project.run("2023-03-02").glob("reports/a-*.pdf")))
    assert "Thu 2 Mar, day: need" in text and "Wed 8 Mar, day: need" in text
    assert "other shifts, marked" in text
    assert "The need for nurses and doctors uses built-in ratios" in text
    project.edit("[staffing.roles.nurse]", "[staffing.roles.nurse]\npatients_each = 4")
    text = pdf_text(next(project.run("2023-03-02").glob("reports/a-*.pdf")))
    assert "The need for doctors uses built-in ratios" in text


def test_a_site_without_arrivals_is_not_shown_as_far_from_normal(project):
    project.init(re.sub(r",B,\d+", ",B,0", daily_csv(sites="ABC")))
    page = (project.run("2023-03-03", "--no-email") / "reports" / "network.html").read_text()
    assert re.findall(r">0 <small>(.*?)</small>", page) == ["0%"] * 7


def test_the_track_record_is_of_the_forecasts_as_they_were_issued(project, monkeypatch):
    monkeypatch.setattr(render, "to_pdf", lambda html: b"")
    project.init(daily_csv(days=67, sites="A"))
    project.edit("# days = 28", "days = 7\npaths = 200")
    days = [date(2023, 3, 10) + timedelta(n) for n in range(8)]
    issued = []
    for seen, day in enumerate(days[:-1], 68):
        issued.append(pl.read_csv(project.live(day) / "daily.csv")["mean"][0])
        project.write(daily_csv(days=seen, sites="A"))
    assert (
        "Simulated" in next((project.folder / "output").glob("*-16/reports/a-*.html")).read_text()
    )
    project.live(days[-2], models=("seasonal-naive",))
    (page,) = project.live(days[-1]).glob("reports/a-*.html")
    counts = pl.read_csv(project.folder / "data.csv")["visits"].to_numpy()
    actual, earlier = counts[67:74], counts[25:67].reshape(6, 7).mean(axis=0)
    misses = [f"{abs(actual - forecast).mean():.1f}" for forecast in (issued, earlier)]
    assert table_rows(page, "track") == [
        ["Fri 10 Mar", f"{sum(issued):.0f}", str(sum(actual)), *misses]
    ]
    assert "as they were issued" in page.read_text()


def test_a_site_has_its_own_title_logo_and_templates(project):
    project.init(daily_csv())
    project.write('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "logo.svg")
    own = '{% extends "default/site.html.j2" %}{% block assumptions %}<li>Bleep 4400{% endblock %}'
    project.write(own, "ours/site.html.j2")
    project.add('[reports.places.a]\ntitle = "St Anne"\nlogo = "logo.svg"\ntemplates = "ours"')
    folder = project.run("2023-03-03")
    for slug, styled in (("a", True), ("b", False)):
        (page,) = folder.glob(f"reports/{slug}-*.html")
        found = (part in page.read_text() for part in ("St Anne", "data:image/svg", "Bleep 4400"))
        assert set(found) == {styled}
    project.write("{% block %}", "ours/site.html.j2")
    assert "site.html.j2, line 1" in project.cli("check", code=2).stderr


def test_stale_and_retired_sites_and_fallbacks_are_named_where_shown(project):
    table = pl.read_csv(
        daily_csv(days=90, sites=("Stale", "Gone", "Fine")).encode(), try_parse_dates=True
    )
    last = pl.col("site").replace_strict(
        {"Stale": date(2023, 3, 27), "Gone": date(2023, 2, 1), "Fine": date.max}
    )
    project.init(table.filter(pl.col("date") <= last))
    folder = project.run("2023-04-02", model=None)
    pages = {path.stem.split("-")[0]: pdf_text(path) for path in folder.glob("reports/*.pdf")}
    stale = "Stale has no complete data after Mon 27 Mar"
    assert {name for name, text in pages.items() if stale in text} == {
        "network",
        "stale",
        "operations",
    }
    assert "Gone is left out of all totals" in pages["network"] and "gone" not in pages
    assert all("it lacks hierstt and lightgbm, as they need" in text for text in pages.values())


def test_a_sites_name_stays_text_everywhere(project):
    project.init(daily_csv(sites=("<script>", "=1+1", "../x", '"A\nBcc: b@example.org"')))
    folder = project.run("2023-03-03")
    assert not any("<script>" in page.read_text() for page in folder.glob("reports/*.html"))
    assert len(list(folder.glob("reports/*.pdf"))) == 6
    assert "=1+1" in pl.read_excel(folder / "reports/network.xlsx", has_header=False).to_series()
    assert "'=1+1" in pl.read_csv(folder / "daily.csv")["site"]
    assert "=1+1" in pl.read_parquet(folder / "daily.parquet")["site"]
    assert not any("Bcc" in message_from_bytes(path.read_bytes()) for path in folder.glob("mail/*"))


def test_a_failed_rerun_leaves_the_last_output_whole(project, monkeypatch):
    project.init(daily_csv())
    folder = project.run("2023-03-03")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}

    def full_disk(html):
        raise OSError("No space left on device")

    monkeypatch.setattr(render, "to_pdf", full_disk)
    project.run("2023-03-03", model="weekday-mean", code=1)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
    assert list(folder.parent.iterdir()) == [folder]
