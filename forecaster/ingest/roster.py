"""The planned roster: nurses by site, shift, and date or weekday."""

from dataclasses import dataclass, field
from datetime import date

from forecaster.core.calendar import WEEKDAYS
from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import files, names, numbers
from forecaster.ingest.plans import find_place, read_dates
from forecaster.settings import Settings


@dataclass(frozen=True)
class Roster:
    """Keys are a site, a shift's folded name, and a date or a weekday's number."""

    heads: dict[tuple[Node, str, date | int], int] = field(default_factory=dict)

    def nurses(self, site: Node, shift: str, day: date) -> int | None:
        """A dated row overrides the weekly pattern. None where the roster has neither."""
        weekly = self.heads.get((site, fold(shift), day.weekday()))
        return self.heads.get((site, fold(shift), day), weekly)


def read_roster(settings: Settings, tree: Hierarchy) -> Roster:
    if settings.staffing.roster is None:
        return Roster()
    table = files.read_table(settings.staffing.roster)
    only_site = tree.sites[0][-1] if len(tree.sites) == 1 else ""
    columns = (
        table.places(),
        names.tidy(table.optional("site") if only_site else table.text("site")).fill_null(
            only_site
        ),
        table.text("shift").fill_null(""),
        table.optional("role").fill_null("nurse"),
        table.text("date").fill_null(""),
        *read_dates(table, ("date",), settings),
        numbers.counts(table.text("heads")),
    )
    shifts = [fold(shift.name) for shift in settings.staffing.shifts]
    sites: dict[str, Node] = {}
    roster = Roster()
    for where, site, shift, role, written, dated, heads in zip(*columns, strict=True):
        day = dated or WEEKDAYS.get(fold(written))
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
            sites[site] = find_place(tree, site, settings, where, site=True)
        if (key := (sites[site], fold(shift), day)) in roster.heads:
            raise InputError(f"{where} repeats an earlier row's site, date and shift. Keep one.")
        roster.heads[key] = heads
    return roster
