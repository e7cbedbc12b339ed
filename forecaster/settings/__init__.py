"""forecaster.toml: every setting, its default and its limits. docs/settings.md explains them."""

import tomllib
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from forecaster.errors import InputError, suggestion
from forecaster.settings.delivery import Mail, Reports, Schedule
from forecaster.settings.models import Forecasting, HierSTT, Hourly, Trees
from forecaster.settings.section import Location, Section
from forecaster.settings.sources import DateOrder, Merger, Source
from forecaster.settings.staffing import Staffing

MODEL_SECTIONS = ("forecast", "hierstt", "lightgbm", "hourly")
# Columns of the product's own tables, which a level or the category cannot share a name with.
_RESERVED = {
    *("variant", "study", "seed", "depth", "lead", "actual", "base", "level", "needed", "short"),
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


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, sorted(zoneinfo.available_timezones()))
        raise ValueError(f"{name!r} is not a time zone. {hint}") from None
    return name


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
    lightgbm: Trees = Trees()
    hourly: Hourly = Hourly()
    staffing: Staffing = Staffing.model_validate({})
    reports: Reports = Reports()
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
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    with _explained(str(path)):
        return Settings.model_validate(values, context={"folder": path.absolute().parent})


def changed(settings: Settings, changes: Mapping[str, Any], where: str) -> Settings:
    """With other values for the models' settings, given by names such as "hierstt.alpha"."""
    values = {name: getattr(settings, name).model_dump() for name in MODEL_SECTIONS}
    for name, value in changes.items():
        section, *path = name.split(".")
        if section not in values or not path:
            known = ", ".join(MODEL_SECTIONS)
            raise InputError(f"{where}: {name!r} is not a setting under one of {known}.")
        table = values
        for part in (section, *path[:-1]):
            table[part] = dict(table[part]) if isinstance(table.get(part), dict) else {}
            table = table[part]
        table[path[-1]] = value
    with _explained(where):
        sections = {name: type(getattr(settings, name))(**own) for name, own in values.items()}
    return settings.model_copy(update=sections)


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems = [
            f"{where}: {_place(problem['loc'])}{problem['msg'].removeprefix('Value error, ')}"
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
