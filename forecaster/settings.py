"""forecaster.toml: every setting, its default and its limits. docs/settings.md explains them."""

import tomllib
import zoneinfo
from datetime import date, time
from email.headerregistry import Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from forecaster.errors import InputError, suggestion

MAX_DAYS = 84
Kind = Literal["daily", "hourly", "visits"]
DateOrder = Literal["day-first", "month-first"]
# Columns of the product's own tables, which a level or the category cannot share a name with.
_RESERVED = {"time", "issued", "count", "state", "mean", "model", "file", "row", "departure"}


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"]) / path.expanduser() if info.context else path


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, sorted(zoneinfo.available_timezones()))
        raise ValueError(f"{name!r} is not a time zone. {hint}") from None
    return name


def _mail_address(text: str) -> str:
    try:
        return Address(addr_spec=text.strip()).addr_spec
    except Exception:  # The parser raises several unrelated types.
        raise ValueError(f"{text!r} is not one plain address like name@example.org") from None


Location = Annotated[Path, AfterValidator(_beside_settings)]
MailAddress = Annotated[str, AfterValidator(_mail_address)]
Hour = Annotated[int, Field(ge=0, le=23)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _no_unknown_settings(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"{name!r} is not a setting. {suggestion(name, cls.model_fields)}")
        return values


class Source(Section):
    name: str
    path: Location
    kind: Kind
    time: str
    count: str | None = None
    departure: str | None = None
    columns: dict[str, str] = {}
    fixed: dict[str, str] = {}
    covariates: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    add_repeats: bool = False

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind != "visits" and self.count is None:
            raise ValueError("a file of counts needs `count`, the column that holds them")
        if self.kind == "visits" and self.count is not None:
            raise ValueError("a visit log has one row per visit: remove `count`")
        return self


class Closure(Section):
    site: str
    first: date
    last: date
    reason: str = "Planned closure"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError("`last` is before `first`")
        return self


class Forecasting(Section):
    days: int = Field(28, ge=7, le=MAX_DAYS)
    hours: int = Field(168, ge=24, le=672)
    paths: int = Field(1000, ge=200, le=10_000)
    seed: int = Field(0, ge=0)
    inactive_after_days: int = Field(28, ge=1, le=365)


class HierSTT(Section):
    alpha: float = Field(0.3, ge=0, lt=1)
    full_steps: int = Field(300, ge=1)
    nightly_steps: int = Field(20, ge=1)
    time_limit_minutes: PositiveFloat = 30
    device: Literal["auto", "cpu", "cuda"] = "auto"


class Shift(Section):
    name: str
    start: Hour
    end: Hour

    @property
    def hours(self) -> int:
        """Length by the wall clock."""
        return (self.end - self.start) % 24 or 24


class Staffing(Section):
    percentile: float = Field(85, ge=50, le=99)
    fixed_posts: int = Field(2, ge=0)
    patients_per_nurse: PositiveFloat = 4
    ratios: dict[str, PositiveFloat] = {}
    stay_hours: float = Field(4, ge=0.25, le=24)
    shifts: tuple[Shift, ...] = (
        Shift(name="day", start=7, end=19),
        Shift(name="night", start=19, end=7),
    )
    roster: Location | None = None

    @model_validator(mode="after")
    def _shifts_fill_the_day(self) -> Self:
        hours = sorted((s.start + i) % 24 for s in self.shifts for i in range(s.hours))
        if hours != list(range(24)):
            raise ValueError("shifts must cover each hour of the day exactly once")
        if len({shift.name.lower() for shift in self.shifts}) < len(self.shifts):
            raise ValueError("two shifts have the same name")
        return self


class Subscription(Section):
    to: MailAddress
    places: tuple[str, ...] | None = None


class Mail(Section):
    host: str | None = None
    port: int = Field(587, ge=1, le=65535)
    security: Literal["starttls", "tls"] = "starttls"
    ca_file: Location | None = None
    username: str | None = None
    sender: MailAddress = "forecaster@localhost"
    subscriptions: tuple[Subscription, ...] = ()

    @model_validator(mode="after")
    def _has_readers(self) -> Self:
        if self.host and not self.subscriptions:
            raise ValueError("a host is set, but nobody gets mail: add [[mail.subscriptions]]")
        return self


class Schedule(Section):
    at: time = time(5)


class Settings(Section):
    name: str = "All sites"
    notice: str | None = None
    country: str
    subdivision: str | None = None
    timezone: Annotated[str, AfterValidator(_known_zone)]
    levels: tuple[str, ...] = Field(min_length=1)
    category: str | None = None
    store: Location = Field(Path("store"), validate_default=True)
    output: Location = Field(Path("output"), validate_default=True)
    sources: tuple[Source, ...] = Field(min_length=1)
    closures: tuple[Closure, ...] = ()
    forecast: Forecasting = Forecasting()
    hierstt: HierSTT = HierSTT()
    staffing: Staffing = Staffing()
    mail: Mail = Mail()
    schedule: Schedule = Schedule()

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that name a series: the levels, then the category."""
        return (*self.levels, self.category) if self.category else self.levels

    @model_validator(mode="after")
    def _sources_name_every_level(self) -> Self:
        if len(set(self.keys) - _RESERVED) < len(self.keys):
            raise ValueError(
                f"levels and the category need distinct names, other than {sorted(_RESERVED)}"
            )
        if len({source.name for source in self.sources}) < len(self.sources):
            raise ValueError("two sources have the same name")
        for source in self.sources:
            given = {*source.columns, *source.fixed}
            if unknown := sorted(given - set(self.keys)):
                raise ValueError(
                    f"source {source.name!r} maps {unknown[0]!r}, which is neither a level nor the"
                    f" category. {suggestion(unknown[0], self.keys)}"
                )
            if absent := [level for level in self.levels if level not in given]:
                raise ValueError(
                    f"source {source.name!r} does not give {absent[0]!r}: name its column under"
                    " `columns`, or its one value under `fixed`"
                )
        return self


def parse(text: str, path: Path) -> Settings:
    """The settings in `text`, with their paths taken from the folder of `path`."""
    try:
        folder = path.absolute().parent
        return Settings.model_validate(tomllib.loads(text), context={"folder": folder})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        problems = [
            f"{path}: {_place(problem['loc'])}{problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
            if problem["type"] != "too_short" or not problem["input"]
        ]
        raise InputError("\n".join(problems)) from None


def load(path: Path) -> Settings:
    try:
        return parse(path.read_text(encoding="utf-8-sig"), path)
    except FileNotFoundError:
        raise InputError(
            f"There are no settings at {path}. Run `forecaster init FILE`, or pass --config."
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from None


def _place(location: tuple[int | str, ...]) -> str:
    parts = [f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in location]
    return f"{''.join(parts)[1:]}: " if parts else ""
