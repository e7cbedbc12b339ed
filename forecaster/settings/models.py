"""The horizon, the blend and the models."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from forecaster.settings.section import Section

MAX_DAYS = 84
FeatureGroup = Literal["cycles", "events", "last-hours", "daily-lags", "volatility", "context"]
Dropout = Annotated[float, Field(ge=0, lt=1)]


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
    archive_days: int = Field(364, ge=0, le=1460)
    inactive_after_days: int = Field(28, ge=1, le=365)


class HierSTT(Section):
    size: Literal["compact", "paper"] = "compact"
    reads: Literal["auto", "counts", "structural"] = "auto"
    alpha: float = Field(0.3, ge=0, lt=1)
    learning_rate: PositiveFloat | None = None
    full_steps: int = Field(150, ge=1)
    epochs: int = Field(200, ge=1)
    nightly_steps: int = Field(10, ge=1)
    time_limit_minutes: PositiveFloat = 120
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @property
    def corrects(self) -> bool:
        """Whether it corrects the structural forecast, and does not read plain log counts."""
        return self.size == "compact" if self.reads == "auto" else self.reads == "structural"


class Trees(Section):
    """What is not set is each model's own."""

    trees: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0, le=1)
    leaves: int | None = Field(None, ge=2, le=1000)
    depth: int | None = Field(None, ge=1)
    leaf_rows: int | None = Field(None, ge=1)
    row_share: float | None = Field(None, gt=0, le=1)
    feature_share: float | None = Field(None, gt=0, le=1)

    def over(self, options: dict[str, Any]) -> dict[str, Any]:
        """LightGBM's `options`, with what is set here in place of theirs."""
        own = {
            "num_iterations": self.trees,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "max_depth": self.depth,
            "min_data_in_leaf": self.leaf_rows,
            "bagging_fraction": self.row_share,
            "bagging_freq": self.row_share and 1,
            "feature_fraction": self.feature_share,
        }
        return options | {name: value for name, value in own.items() if value}


class Ridge(Section):
    alpha: PositiveFloat | None = None
    top_features: int | None = Field(None, ge=1)


# The networks' defaults are those that the hourly paper's search chose.
class TCN(Section):
    filters: int = Field(16, ge=1, le=512)
    kernel: int = Field(2, ge=2, le=7)
    blocks: int = Field(5, ge=1, le=7)
    dropout: Dropout = 0.265
    dense_dropout: Dropout = 0.146
    learning_rate: PositiveFloat = 0.0024


class LSTM(Section):
    units: int = Field(48, ge=1, le=512)
    layers: int = Field(1, ge=1, le=4)
    dropout: Dropout = 0.341
    dense_dropout: Dropout = 0.126
    learning_rate: PositiveFloat = 0.0063


class Hourly(Section):
    reads: Literal["structural", "counts"] = "structural"
    penalty: float = Field(1, ge=1, le=10)
    full_steps: int = Field(300, ge=1)
    nightly_steps: int = Field(10, ge=1)
    without_features: tuple[FeatureGroup, ...] = ()
    lag_days: int = Field(30, ge=1, le=30)
    ridge: Ridge = Ridge()
    lightgbm: Trees = Trees()
    tcn: TCN = TCN()
    lstm: LSTM = LSTM()
    cascade_without: tuple[Literal["coupling", "sites", "categories"], ...] = ()
    time_limit_minutes: PositiveFloat = 120
    device: Literal["auto", "cpu", "cuda"] = "auto"
