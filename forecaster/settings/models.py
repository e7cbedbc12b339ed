"""The horizon, the blend and the models."""

from typing import Literal

from pydantic import Field, PositiveFloat

from forecaster.settings.section import Section

MAX_DAYS = 84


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
