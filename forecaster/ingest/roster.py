"""The planned roster: heads by site, role, shift, and date or weekday."""

from dataclasses import dataclass, field
from datetime import date

from forecaster.core.calendar import DAY_NAMES, DAY_NUMBERS
from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import files, names, numbers
from forecaster.ingest.plans import find_place, read_dates
from forecaster.settings import Settings
from forecaster.settings.staffing import Rules


@dataclass(frozen=True)
class Roster:
    """Keys are a site, a role, a shift's name, and a date or a weekday's number."""

    rows: dict[tuple[Node, str, str, date | int], int] = field(default_factory=dict)

    def heads(self, site: Node, role: str, shift: str, day: date) -> int | None:
        """A dated row overrides the weekly pattern. None where the roster has neither."""
        weekly = self.rows.get((site, role, shift, day.weekday()))
        return self.rows.get((site, role, shift, day), weekly)


def read_roster(settings: Settings, tree: Hierarchy, rules: dict[Node, Rules]) -> Roster:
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
        table.optional("role").fill_null(""),
        table.text("date").fill_null(""),
        *read_dates(table, ("date",), settings),
        numbers.counts(table.text("heads")),
    )
    has_roles = bool(table.optional("role").is_not_null().any())
    sites: dict[str, Node] = {}
    roster = Roster()
    for where, name, shift, role, written, dated, heads in zip(*columns, strict=True):
        if name not in sites:
            sites[name] = find_place(tree, name, settings, where, site=True)
        site, day = sites[name], dated or DAY_NUMBERS.get(fold(written))
        role = _role(rules[site], role, has_roles, where)
        patterns = {fold(pattern.name): pattern for pattern in rules[site].shifts_of(role)}
        if (pattern := patterns.get(fold(shift))) is None:
            raise InputError(f"{where}: {shift!r} is not a shift. {suggestion(shift, patterns)}")
        if day is None:
            raise InputError(f"{where}, column 'date': write a date like 2024-03-31, or a weekday.")
        if heads is None or heads < 0:
            raise InputError(f"{where}, column 'heads': write a whole number of people.")
        weekday = DAY_NAMES[day if isinstance(day, int) else day.weekday()]
        if heads and weekday[:3].lower() not in pattern.days:
            raise InputError(
                f"{where}: the {pattern.name} shift does not run on a {weekday}. Add that to its"
                " `days` in the settings."
            )
        if (key := (site, role, pattern.name, day)) in roster.rows:
            raise InputError(
                f"{where} repeats an earlier row's site, date, shift and role. Keep one."
            )
        roster.rows[key] = heads
    return roster


def _role(rules: Rules, written: str, has_column: bool, where: str) -> str:
    """A roster with no column of roles is the nurses'."""
    names = {fold(name): role for role in rules.roles for name in (rules.plural(role), role)}
    if role := names.get(fold(written) if has_column else "nurse"):
        return role
    raise InputError(
        f"{where}, column 'role': {written!r} is not under staffing.roles."
        f" {suggestion(fold(written), rules.roles)}"
    )
