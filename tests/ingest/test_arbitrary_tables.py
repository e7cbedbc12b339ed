"""Whatever a table holds, ingest ends in counts or in a refusal that changes nothing."""

import csv
import io
from datetime import datetime

from click.testing import CliRunner
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from forecaster.cli import main
from tests.project import Project

moments = st.datetimes(datetime(2023, 3, 24), datetime(2023, 3, 28))
odd = st.one_of(
    st.sampled_from(
        [
            "",
            " ",
            "N/A",
            "Total",
            "-1",
            "1,234",
            "1e400",
            "9" * 25,
            "03/04/2024",
            "0000-00-00",
            "9999-12-31 23:59",
            "24:00",
            "45000.5",
            '"',
            "^.*$",
            "*",
            "İ",
            "(count)",
        ]
    ),
    st.text(max_size=6),
    st.datetimes().map(str),
)
counts, names = st.integers(0, 300).map(str), st.sampled_from(["A", "B", "a "])
CELLS = {
    "date": moments.map(lambda m: f"{m:%F}"),
    "hour": moments.map(lambda m: f"{m:%F %H}:00"),
    "time": moments.map(lambda m: f"{m:%H:%M}"),
    "arrival": moments.map(lambda m: f"{m:%F %R}"),
    "departure": moments.map(lambda m: f"{m:%d/%m/%Y %R}"),
    "site": names,
    "region": names,
    "triage": counts,
    "visit_id": counts,
    **dict.fromkeys(["visits", "North", "South", "M1", "M2", "M8", "wait"], counts),
}
STARTS = [
    ["date", "site", "visits"],
    ["hour", "visits"],
    ["arrival", "departure"],
    ["date", "North", "South"],
    ["date", "M1", "M2", "M8"],
    [],
]


@st.composite
def tables(draw, start):
    extra = draw(st.lists(st.one_of(st.sampled_from(list(CELLS)), odd), max_size=3))
    headers = list(dict.fromkeys(start + extra))
    rows = draw(
        st.lists(st.tuples(*(CELLS.get(header, odd) for header in headers)).map(list), max_size=8)
    )
    for row in rows:
        if draw(st.integers(0, 4)) == 0:
            place = draw(st.integers(0, len(row)))
            row[place : place + draw(st.integers(0, 1))] = [draw(odd)]
    text = io.StringIO()
    csv.writer(text, delimiter=draw(st.sampled_from(",;\t"))).writerows([headers, *rows])
    return text.getvalue().encode(errors="replace")


def attempt(project, *words):
    result = CliRunner().invoke(
        main, [*words, f"--config={project.config}"], catch_exceptions=False
    )
    assert result.exit_code == 0 or (result.exit_code == 2 and "Error: " in result.stderr)
    return result.exit_code == 0


@settings(max_examples=200, phases=[Phase.generate])
@given(
    st.sampled_from(STARTS).flatmap(lambda start: st.lists(tables(start), min_size=3, max_size=3))
)
def test_any_table_ends_in_counts_or_a_refusal(tmp_path_factory, contents):
    project = Project(tmp_path_factory.mktemp("any"))
    for content in contents:
        path = project.write(content)
        if not project.config.exists() and not attempt(
            project, "init", str(path), "--country=GB", "--timezone=Europe/London"
        ):
            continue
        before = project.store_contents()
        if attempt(project, "ingest"):
            assert project.history()["count"].min() >= 0
            assert attempt(project, "check")
        else:
            assert project.store_contents() == before
