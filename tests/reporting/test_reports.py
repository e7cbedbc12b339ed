import json
import re
from datetime import date
from email import message_from_bytes

import polars as pl
import pypdfium2
import pytest
from click.testing import CliRunner

from forecaster.cli import main
from forecaster.reporting import reports
from tests.project import daily_csv


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = CliRunner().invoke(main, ["demo", str(folder), "--sites", "4", "--days", "70"])
    assert result.exit_code == 0, result.output
    (run,) = (folder / "output").iterdir()
    assert result.stdout == f"{run / 'reports' / 'index.html'}\n"
    return run


def pdf_text(path):
    pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))
    return " ".join(" ".join(pages).split())


def table_rows(page, kind):
    body = re.search(rf'<table class="{kind}">.*?<tbody>(.*?)</tbody>', page.read_text(), re.S)[1]
    cells = (re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row) for row in body.split("</tr>")[:-1])
    return [[re.sub("<.*?>|,(?=\\d)", "", cell) for cell in row] for row in cells]


def test_the_demo_writes_every_table_and_labels_every_report(demo):
    for table in ("daily", "hourly", "staffing"):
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
    assert len(pdfs) == len(list(demo.glob("mail/*.eml"))) == 5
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


def test_the_shift_table_is_the_runs_on_the_page_and_in_the_pdf(demo):
    (page,) = demo.glob("reports/riverside-*.html")
    shifts = pl.read_parquet(demo / "staffing.parquet").filter(site="Riverside").head(14)
    text = pdf_text(page.with_suffix(".pdf"))
    for printed, s in zip(table_rows(page, "shifts"), shifts.to_dicts(), strict=True):
        likely = f"{s['arrivals_p10']} to {s['arrivals_p90']}"
        expected = [round(s["arrivals"]), likely, s["peak_occupancy"], s["needed"], s["rostered"]]
        assert printed[2:7] == [str(value) for value in expected]
        assert " ".join(printed[2:7]) in text
        assert (f"{printed[0]}: need {s['needed']} nurses" in text) == bool(s["short"])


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
    assert {name for name, text in pages.items() if stale in text} == {"network", "stale"}
    assert "Gone is left out of all totals" in pages["network"] and "gone" not in pages
    assert all("The hierstt model was not used" in text for text in pages.values())


def test_a_sites_name_stays_text_everywhere(project):
    project.init(daily_csv(sites=("<script>", "=1+1", "../x", '"A\nBcc: b@example.org"')))
    folder = project.run("2023-03-03")
    assert not any("<script>" in page.read_text() for page in folder.glob("reports/*.html"))
    assert len(list(folder.glob("reports/*.pdf"))) == 5
    assert "'=1+1" in pl.read_csv(folder / "daily.csv")["site"]
    assert "=1+1" in pl.read_parquet(folder / "daily.parquet")["site"]
    assert not any("Bcc" in message_from_bytes(path.read_bytes()) for path in folder.glob("mail/*"))


def test_a_failed_rerun_leaves_the_last_output_whole(project, monkeypatch):
    project.init(daily_csv())
    folder = project.run("2023-03-03")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}

    def full_disk(html):
        raise OSError("No space left on device")

    monkeypatch.setattr(reports, "to_pdf", full_disk)
    project.run("2023-03-03", model="weekday-mean", code=1)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
    assert list(folder.parent.iterdir()) == [folder]
