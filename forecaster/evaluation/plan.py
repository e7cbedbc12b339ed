"""A backtest's issue times."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from forecaster.core.record import Record
from forecaster.core.tables import Unit
from forecaster.errors import InputError
from forecaster.forecasting.archive import EVERY_DAYS
from forecaster.settings.models import MAX_DAYS

USUAL_ISSUES, FEWEST_ISSUES = 26, 12
# An issue time that is chosen has a third of the data behind it, and at least this much.
MIN_HISTORY_DAYS = 21


@dataclass(frozen=True)
class Plan:
    """Issue times are on the wall clock. `horizon` is in `unit`s."""

    unit: Unit
    first_issue: datetime
    issues: int
    step_hours: int
    horizon: int

    def __post_init__(self) -> None:
        if self.unit == "day" and any(issue.hour for issue in self.times):
            raise InputError(
                "Days are forecast from midnight: use --step-hours 24, 48, 72 and so on, or"
                " --unit hour."
            )
        if self.days > MAX_DAYS:
            raise InputError(f"--horizon is past the limit of {MAX_DAYS} days.")

    @property
    def times(self) -> list[datetime]:
        return [self.first_issue + timedelta(hours=self.step_hours * i) for i in range(self.issues)]

    @property
    def horizon_hours(self) -> int:
        return self.horizon * (24 if self.unit == "day" else 1)

    @property
    def days(self) -> int:
        return -(-(max(issue.hour for issue in self.times) + self.horizon_hours) // 24)

    @property
    def overlap(self) -> float:
        """How many forecasts are made of each time."""
        return max(self.horizon_hours / self.step_hours, 1)


def choose(
    record: Record,
    unit: Unit,
    horizon: int,
    first_issue: datetime | None = None,
    issues: int | None = None,
    step_hours: int | None = None,
) -> Plan:
    """What is not given is chosen, so that the last forecasts can be scored in full.

    Where it can, it takes the archive's own dates, whose fits the ranges need anyway.
    """
    last = record.end - timedelta(horizon if unit == "day" else -(-horizon // 24))
    days = (record.end - record.first).days
    earliest = record.first + timedelta(max(days // 3, MIN_HISTORY_DAYS))
    room = (last - (first_issue.date() if first_issue else earliest)).days
    if room < 0 and not (first_issue and issues):
        raise InputError(
            f"The data ends on {record.end - timedelta(1)}, which leaves no forecast of that length"
            " to score. Shorten --horizon, or give --first-issue and --issues."
        )
    if step_hours is None:
        most = room // (issues or FEWEST_ISSUES)
        steps = [step for step in (EVERY_DAYS, 8, 5, 3, 2) if step <= most]
        step_hours = 24 * (steps[0] if steps else 1)
    if issues is None:
        issues = 24 * room // step_hours + 1
        issues = issues if first_issue else min(issues, USUAL_ISSUES)
    if first_issue is None:
        if step_hours == 24 * EVERY_DAYS:
            last = date.fromordinal(last.toordinal() // EVERY_DAYS * EVERY_DAYS)
        first_issue = datetime.combine(last, time()) - timedelta(hours=step_hours * (issues - 1))
        if first_issue.date() <= record.first:
            raise InputError(f"The data is too short for {issues} issue times. Ask for fewer.")
    plan = Plan(unit, first_issue, issues, step_hours, horizon)
    for issue in (plan.times[-1], plan.times[0]):
        if not record.as_of(issue.date()).has_hours.any() and unit == "hour":
            raise InputError(
                f"No source has hourly counts or visits just before {issue:%F}, so only days"
                " of arrivals can be forecast."
            )
    return plan
