"""forecaster.toml: every setting, its default and its limits. docs/settings.md explains them."""

import datetime
import tomllib
import zoneinfo
from collections.abc import Iterable
from email.headerregistry import Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from forecaster.errors import InputError, suggestion

MAX_DAYS = 84
Kind = Literal["daily", "hourly", "visits", "covariates"]
DateOrder = Literal["day-first", "month-first"]
# Columns of the product's own tables, which a level or the category cannot share a name with.
_RESERVED = {
    *("time", "issued", "count", "state", "mean", "model", "date", "shift", "role", "start", "end"),
    *(
        "file",
        "digest",
        "row",
        "id",
        "day",
        "hour",
        "departure",
        "blank",
        "content",
        "series",
        "first",
        "last",
        "len",
    ),
}


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"]) / path.expanduser() if info.context else path


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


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
# One name may stand for a list of one, and a number for its digits.
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Hour = Annotated[int, Field(ge=0, le=23)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _no_unknown_settings(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"{name!r} is not a setting. {suggestion(name, cls.model_fields)}")
        return values


class Source(Section):
    name: str
    kind: Kind
    path: Location | None = None
    sheets: Names = ()
    query: str | None = None
    url_variable: str = "FORECASTER_DATABASE_URL"
    overlap_days: int = Field(7, ge=0, le=3650)
    time: Names = Field(min_length=1, max_length=5)
    departure: Names = Field((), max_length=5)
    date_order: DateOrder | None = None
    stamps: Literal["as-written", "local", "utc"] = "as-written"
    hour_ending: bool = False
    id: str | None = None
    count: str | None = None
    add_repeats: bool = False
    across: Names = Field((), max_length=2)
    total: str | None = None
    ignore: Names = ()
    columns: dict[str, str] = {}
    fixed: dict[str, str] = {}
    covariates: Names = ()
    known_ahead: Names = ()
    keep: dict[str, Names] = {}
    drop: dict[str, Names] = {}

    @property
    def all_covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.known_ahead)))

    @property
    def headers(self) -> tuple[str, ...]:
        """The columns that have a use, other than counts."""
        return (*self.time, *self.columns.values(), *self.all_covariates, *self.keep, *self.drop)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        has_counts = bool(self.count or self.across)
        faults = {
            "give either `path` or `query`": (self.path is None) == (self.query is None),
            "give either `count` or `across`": self.count and self.across,
            "hourly counts need `count`, the column that holds them": self.kind == "hourly"
            and not has_counts,
            f"a source of {self.kind} has no `count` or `across`": self.kind
            in ("visits", "covariates")
            and has_counts,
            "`id` is for sources with a row per visit": self.id
            and (has_counts or self.kind == "covariates"),
            '`departure` is for kind = "visits"': self.departure and self.kind != "visits",
            '`known_ahead` is for kind = "covariates"': self.known_ahead
            and self.kind != "covariates",
            "name its columns under `covariates` or `known_ahead`": self.kind == "covariates"
            and not self.all_covariates,
            'across = "hour" stands alone, with kind = "hourly"': "hour" in self.across
            and (self.kind != "hourly" or len(self.across) > 1),
        }
        for message, is_wrong in faults.items():
            if is_wrong:
                raise ValueError(message)
        return self


class Merger(Section):
    sites: Names = Field(min_length=2)
    into: str
    date: datetime.date


class Forecasting(Section):
    days: int = Field(28, ge=7, le=MAX_DAYS)
    hours: int = Field(168, ge=24, le=672)
    paths: int = Field(1000, ge=200, le=10_000)
    seed: int = Field(0, ge=0)
    blend: dict[str, PositiveFloat] = Field(
        {"structural": 2, "hierstt": 1, "lightgbm": 1}, min_length=1
    )
    hour_blend: dict[str, PositiveFloat] = Field({"structural": 1}, min_length=1)
    reconcile: Literal["mint", "bottom-up", "top-down", "middle-out"] = "mint"
    middle_level: str | None = None
    inactive_after_days: int = Field(28, ge=1, le=365)


class HierSTT(Section):
    size: Literal["compact", "paper"] = "compact"
    reads: Literal["auto", "counts", "structural"] = "auto"
    alpha: float = Field(0.3, ge=0, lt=1)
    full_steps: int = Field(150, ge=1)
    epochs: int = Field(200, ge=1)
    nightly_steps: int = Field(10, ge=1)
    time_limit_minutes: PositiveFloat = 120
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @property
    def corrects(self) -> bool:
        """Whether it corrects the structural forecast, and does not read plain log counts."""
        return self.size == "compact" if self.reads == "auto" else self.reads == "structural"


class Hourly(Section):
    reads: Literal["structural", "counts"] = "structural"
    penalty: float = Field(1, ge=1, le=10)
    full_steps: int = Field(300, ge=1)
    nightly_steps: int = Field(10, ge=1)
    cascade_without: tuple[Literal["coupling", "sites", "categories"], ...] = ()
    time_limit_minutes: PositiveFloat = 120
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
    places: Names | None = None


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
    at: datetime.time = datetime.time(5)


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
    date_order: DateOrder | None = None
    triage_scale: Literal["manchester", "esi", "ctas", "ats"] | None = None
    aliases: dict[str, dict[str, str]] = {}
    mergers: tuple[Merger, ...] = ()
    sites: Location | None = None
    events: Location | None = None
    forecast: Forecasting = Forecasting()
    hierstt: HierSTT = HierSTT()
    hourly: Hourly = Hourly()
    staffing: Staffing = Staffing()
    mail: Mail = Mail()
    schedule: Schedule = Schedule()

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that name a series: the levels, then the category."""
        return (*self.levels, self.category) if self.category else self.levels

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if len(set(self.keys) - _RESERVED) < len(self.keys):
            raise ValueError(
                f"levels and the category need distinct names, other than {sorted(_RESERVED)}"
            )
        if len({source.name for source in self.sources}) < len(self.sources):
            raise ValueError("two sources have the same name")
        if all(source.kind == "covariates" for source in self.sources):
            raise ValueError("no source has arrivals")
        if self.triage_scale and not self.category:
            raise ValueError("`triage_scale` needs a `category`")
        self._check_keys("forecast.middle_level", filter(None, [self.forecast.middle_level]))
        self._check_keys("aliases", self.aliases)
        for source in self.sources:
            given = {*source.columns, *source.fixed, *source.across} - {"hour"}
            self._check_keys(f"source {source.name!r}", given)
            if self.levels[-1] not in given and source.kind != "covariates":
                raise ValueError(
                    f"source {source.name!r} does not give {self.levels[-1]!r}: name its column"
                    " under `columns`, or its one value under `fixed`"
                )
            if source.total and source.across[-1:] != (self.category,):
                raise ValueError(
                    f"source {source.name!r}: `total` is for columns across the category"
                )
        return self

    def _check_keys(self, owner: str, given: Iterable[str]) -> None:
        for key in sorted(set(given) - set(self.keys)):
            hint = suggestion(key, self.keys)
            raise ValueError(f"{owner}: {key!r} is neither a level nor the category. {hint}")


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
