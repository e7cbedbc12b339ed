import gzip
import io
import os
import subprocess
import sys
from datetime import date, timedelta

import pytest
import xlsxwriter

from forecaster.ingest import limits
from tests.project import daily_csv


def far_cell():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["date", "visits"])
        sheet.write(1_000_000, 4000, "note")
    return file.getvalue()


TOO_MUCH = {
    "bytes once unpacked": lambda: gzip.compress(bytes(2**24)) * (limits.FILE_BYTES // 2**24 + 1),
    "columns": lambda: "date" + ",x" * limits.COLUMNS + "\n2023-01-02" + ",1" * limits.COLUMNS,
    "cells": far_cell,
    "series": lambda: daily_csv(days=1, sites=range(limits.SERIES + 1)),
    "years": lambda: (
        "date,site,visits\n"
        + "".join(f"{date(1991, 1, 1) + timedelta(n)},A,5\n" for n in range(9500))
    ),
    "bytes": lambda: "",
}
# Reports the peak memory of the command that follows, which a limit on address space would not.
MEASURED = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
)


@pytest.mark.parametrize("what", TOO_MUCH)
def test_input_past_a_limit_is_refused_without_being_loaded(project, what):
    project.init(daily_csv())
    path = project.write(TOO_MUCH[what]())
    if what == "bytes":
        os.truncate(path, limits.FILE_BYTES + 1)
    command = [sys.executable, "-m", "forecaster", "ingest", "--config", project.config]
    result = subprocess.run(
        [sys.executable, "-c", MEASURED, *command], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "past the limit of" in result.stderr and f" {what}." in result.stderr
    assert int(result.stdout) < 1_000_000  # In kB.
    assert not any(project.store_contents().values())
