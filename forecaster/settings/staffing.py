"""Roles and shifts, for the network and for the sites that differ."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    model_validator,
)

from forecaster.settings.section import Location, Section

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ROLES = {
    "nurse": {"follows": "occupancy", "fixed_posts": 2},
    "doctor": {"follows": "arrivals"},
}


def _whole_hour(value: Any) -> Any:
    """7 is 07:00, and 24 is midnight."""
    if isinstance(value, int | float):
        if value not in range(25):
            raise ValueError('write an hour from 0 to 24, or a time like "07:30"')
        return datetime.time(int(value) % 24)
    return value.zfill(5).replace("24:00", "00:00") if isinstance(value, str) else value


def _weekday(name: str) -> str:
    if name[:3].lower() not in WEEKDAYS:
        raise ValueError(f"{name!r} is not a weekday")
    return name[:3].lower()


Clock = Annotated[datetime.time, BeforeValidator(_whole_hour)]


class Shift(Section):
    name: str
    start: Clock
    end: Clock
    days: tuple[Annotated[str, AfterValidator(_weekday)], ...] = WEEKDAYS
    cost: PositiveFloat = 1
    most: int | None = Field(None, ge=0)


def _named_once(shifts: tuple[Shift, ...]) -> tuple[Shift, ...]:
    if len({shift.name.lower() for shift in shifts}) < len(shifts):
        raise ValueError("two shifts have the same name")
    return shifts


Shifts = Annotated[tuple[Shift, ...], Field(min_length=1), AfterValidator(_named_once)]


class Role(Section):
    follows: Literal["occupancy", "arrivals"]
    planned: bool = True
    plural: str | None = None
    fixed_posts: int = Field(0, ge=0)
    shifts: Shifts | None = None
    patients_each: PositiveFloat = 4
    ratios: dict[str, PositiveFloat] = {}
    patients_per_hour: float = Field(2, ge=0.1, le=60)
    seen_percent: float = Field(80, gt=0, le=99)
    within_minutes: float = Field(60, ge=0, le=720)

    @property
    def has_own_pace(self) -> bool:
        """Whether the settings say how many patients one person takes."""
        return bool(self.model_fields_set & {"patients_each", "ratios", "patients_per_hour"})

    @model_validator(mode="after")
    def _fits_what_it_follows(self) -> Self:
        others = {
            "occupancy": {"patients_per_hour", "seen_percent", "within_minutes"},
            "arrivals": {"patients_each", "ratios"},
        }
        for name in sorted(self.model_fields_set & others[self.follows]):
            raise ValueError(f"`{name}` is not for a role that follows {self.follows}")
        return self


class Rules(Section):
    """How one site is staffed."""

    percentile: float = Field(85, ge=50, le=99)
    stay_hours: float = Field(4, ge=0.25, le=24)
    shifts: Shifts = (
        Shift(name="day", start=datetime.time(7), end=datetime.time(19)),
        Shift(name="night", start=datetime.time(19), end=datetime.time(7)),
    )
    roles: dict[str, Role]

    @property
    def planned(self) -> dict[str, Role]:
        return {name: role for name, role in self.roles.items() if role.planned}

    def shifts_of(self, role: str) -> tuple[Shift, ...]:
        return self.roles[role].shifts or self.shifts

    def heads(self, count: int, role: str) -> str:
        """Such as "12 nurses"."""
        return f"{count} {role if count == 1 else self.plural(role)}"

    def plural(self, role: str) -> str:
        return self.roles[role].plural or f"{role}s"

    @model_validator(mode="after")
    def _plans_someone(self) -> Self:
        if not self.planned:
            raise ValueError("no role is planned")
        return self


class Staffing(Rules):
    roster: Location | None = None
    sites: dict[str, Rules] = {}

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, values: Any) -> Any:
        """Roles start from the built-in ones, and each site from the network."""
        if not isinstance(values, dict):
            return values
        values = _merged({"roles": _ROLES}, values)
        shared = {name: value for name, value in values.items() if name in Rules.model_fields}
        if isinstance(sites := values.get("sites"), dict):
            values["sites"] = {name: _merged(shared, own) for name, own in sites.items()}
        return values


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {name: _merged(base.get(name), value) for name, value in own.items()}
