from datetime import datetime

import polars as pl
import pytest

from forecaster.errors import InputError
from forecaster.ingest import numbers, times


def wall(*cells, order=None):
    return times.parse(pl.Series(cells, dtype=pl.String), order, "here")["wall"].to_list()


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25 14:05",
        "2024-03-25T14:05:00.000",
        "2024/3/25 14:05",
        "25/03/2024 14:05",
        "25.3.24 14:05",
        "3/25/2024 2:05 PM",
        "25-Mar-24 14:05",
        "Mon, 25th March 2024 14h05",
        "March 25, 2024 2:05:00 p.m.",
        "20240325 14:05",
    ],
)
def test_usual_spellings_are_read(text):
    assert wall(text) == [datetime(2024, 3, 25, 14, 5)]


def test_what_is_not_a_time_is_null():
    assert wall("2024-02-30", "2024-03-01 25:00", "soon", None, "7") == [None] * 5


def test_the_column_proves_the_order_then_the_setting_then_it_is_refused():
    assert wall("03/04/2024", "13/04/2024", order="month-first")[0] == datetime(2024, 4, 3)
    assert wall("03/04/2024", order="month-first") == [datetime(2024, 3, 4)]
    with pytest.raises(InputError, match="date_order"):
        wall("03/04/2024")
    with pytest.raises(InputError, match="day first and with the month first"):
        wall("13/04/2024", "04/14/2024")


def test_offsets_are_honoured():
    cells = pl.Series(["2024-07-01T10:00Z", "2024-07-01 15:30+05:30", "2024-07-01 06:00 -0400"])
    assert set(times.instants(times.parse(cells, None, ""), "Europe/London").dt.hour()) == {11}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "1.234", "1 234", "12", "12.0", "1,234.00"], [1234, 1234, 1234, 12, 12, 1234]),
        (["12.000", "1234.000"], [12, 1234]),
        (["12.000", "980"], [12000, 980]),
        (["12.5", "n/a", None, "-3"], [None, None, None, -3]),
    ],
)
def test_counts_are_whole_numbers(cells, expected):
    assert numbers.counts(pl.Series(cells)).to_list() == expected
