"""The planned roster: nurses by site, shift, and date or weekday."""

from dataclasses import dataclass, field
from datetime import date

from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import files, numbers, times
from forecaster.ingest.assemble import find_site
from forecaster.ingest.files import ROW, Table
from forecaster.settings import Settings

_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {form: number for number, name in enumerate(_NAMES) for form in (name, name[:3])}


@dataclass(frozen=True)
class Roster:
    """Keys are a site, a shift's folded name, and a date or a weekday's number."""

    heads: dict[tuple[Node, str, date | int], int] = field(default_factory=dict)

    def nurses(self, site: Node, shift: str, day: date) -> int | None:
        """A dated row overrides the weekly pattern. None where the roster has neither."""
        weekly = self.heads.get((site, fold(shift), day.weekday()))
        return self.heads.get((site, fold(shift), day), weekly)


def read_roster(settings: Settings, tree: Hierarchy) -> Roster:
    path = settings.staffing.roster
    if path is None:
        return Roster()
    table = files.read_table(files.read_bytes(path), str(path))
    headers = {fold(header) for header in table.headers}
    alone = len(tree.sites) == 1 and "site" not in headers
    count = len(table.cells)
    columns = (
        table.cells[ROW],
        [tree.sites[0][-1]] * count if alone else table.column("site").fill_null(""),
        table.column("shift").fill_null(""),
        table.column("role").fill_null("") if "role" in headers else ["nurse"] * count,
        _days(table, settings),
        numbers.counts(table.column("heads")),
    )
    shifts = [fold(shift.name) for shift in settings.staffing.shifts]
    sites: dict[str, Node] = {}
    roster = Roster()
    for row, site, shift, role, day, heads in zip(*columns, strict=True):
        where = f"{path}, row {row}"
        if fold(role) not in ("nurse", "nurses"):
            raise InputError(
                f"{where}, column 'role': only nurses are planned. Remove other roles."
            )
        if fold(shift) not in shifts:
            raise InputError(f"{where}: {shift!r} is not a shift. {suggestion(shift, shifts)}")
        if day is None:
            raise InputError(f"{where}, column 'date': write a date like 2024-03-31, or a weekday.")
        if heads is None or heads < 0:
            raise InputError(f"{where}, column 'heads': write a whole number of nurses.")
        if site not in sites:
            sites[site] = find_site(tree, site, where)
        if (key := (sites[site], fold(shift), day)) in roster.heads:
            raise InputError(f"{where} repeats an earlier row's site, date and shift. Keep one.")
        roster.heads[key] = heads
    return roster


def _days(table: Table, settings: Settings) -> list[date | int | None]:
    text = table.column("date")
    order = next((source.date_order for source in settings.sources if source.date_order), None)
    dates = times.parse(text, order, f"{table.name}, column 'date'")["wall"].dt.date()
    return [day or _WEEKDAYS.get(fold(cell or "")) for day, cell in zip(dates, text, strict=True)]
