"""A place's shifts as a spreadsheet."""

import io
from datetime import datetime

import polars as pl
import xlsxwriter

# The staffing table's columns, with their headings, widths and number formats.
_COLUMNS = {
    "date": ("Date", 16, "ddd d mmm yyyy"),
    "shift": ("Shift", 12, "@"),
    "role": ("Role", 10, "@"),
    "start": ("Start", 8, "hh:mm"),
    "end": ("End", 8, "hh:mm"),
    "needed": ("Needed", 10, "0"),
    "rostered": ("Rostered", 11, "0"),
    "short": ("Short", 9, "0"),
    "hours_short": ("Hours short", 10, "0"),
    "chance_short": ("Chance of running short", 16, "0%"),
    "arrivals": ("Expected arrivals", 11, "0"),
    "arrivals_p10": ("Likely from", 9, "0"),
    "arrivals_p90": ("Likely to", 9, "0"),
    "peak_occupancy": ("Peak present", 10, "0"),
    "hour_profile": ("Hourly pattern", 11, "@"),
    "stays": ("Stays", 10, "@"),
}
_DAY_ZERO = datetime(1899, 12, 30)


def workbook(shifts: pl.DataFrame, notes: list[str]) -> bytes:
    """The `notes` go above the table, one to a row."""
    levels = shifts.columns[1 : shifts.columns.index("date")]
    columns = {level: (level.capitalize(), 22, "@") for level in levels} | _COLUMNS
    # As a spreadsheet's own numbers, which are written far sooner than dates are.
    table = shifts.with_columns(
        (pl.col("date") - _DAY_ZERO).dt.total_days(),
        (pl.col("start", "end").dt.replace_time_zone(None) - _DAY_ZERO).dt.total_minutes() / 1440,
    )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, top = book.add_worksheet("Shifts"), len(notes) + 1
        for row, note in enumerate(notes):
            sheet.write_string(row, 0, note, book.add_format({"bold": row == 0}))
        heading = book.add_format({"bold": True, "text_wrap": True, "bottom": 1, "valign": "top"})
        for column, (name, (title, width, form)) in enumerate(columns.items()):
            style = book.add_format(
                {"num_format": form, "align": "left" if name == "date" or form == "@" else "right"}
            )
            sheet.set_column(column, column, width)
            sheet.write_string(top, column, title, heading)
            write = sheet.write_string if form == "@" else sheet.write_number
            for row, value in enumerate(table[name].to_list(), top + 1):
                if value is not None:
                    write(row, column, value, style)
        last = (top + len(table), len(columns) - 1)
        short = xlsxwriter.utility.xl_rowcol_to_cell(
            top + 1, list(columns).index("short"), col_abs=True
        )
        marked = book.add_format({"bold": True, "bg_color": "#fbe9e5"})
        rule = {"type": "formula", "criteria": f"={short}>0", "format": marked}
        sheet.conditional_format(top + 1, 0, *last, rule)
        sheet.autofilter(top, 0, *last)
        sheet.freeze_panes(top + 1, 0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return content.getvalue()
