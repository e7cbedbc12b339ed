"""What a backtest compares: models, each under a variant of the settings."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from forecaster.core.tables import Unit
from forecaster.errors import InputError
from forecaster.models.registry import MODELS
from forecaster.settings import Settings
from forecaster.settings.models import FeatureGroup

BASELINES = ("weekday-mean", "seasonal-naive")
_PAPERS_MODELS = {
    "day": ("hierstt", "structural", "lightgbm", "ets", *BASELINES),
    "hour": ("ridge", "tcn", "lstm", "hourly-lightgbm", "hourly-ets", "cascade", *BASELINES),
}
_GROUPS: tuple[str, ...] = get_args(FeatureGroup)
# A study's variants are judged by their means, which need no archive.
MEANS_ONLY = {"forecast.archive_days": 0}
# Beside the structural forecast, no feature and no layer has much left to do.
_ON_COUNTS = {"hourly.reads": "counts"}


@dataclass(frozen=True)
class Variant:
    """No `models` is the blend. Variants that differ only in `seed` share a label."""

    label: str
    models: tuple[str, ...] = ()
    changes: dict[str, Any] = field(default_factory=dict)
    study: str = ""
    seed: int = 0


def compared(settings: Settings, unit: Unit, models: Iterable[str], alone: bool) -> list[Variant]:
    """Each of `models`; or the blend, and unless it stands `alone`, its members and baselines."""
    if names := list(dict.fromkeys(models)):
        return [Variant(name, (name,)) for name in names]
    members = settings.forecast.blend if unit == "day" else settings.forecast.hour_blend
    others = () if alone else dict.fromkeys((*members, *BASELINES))
    return [Variant("blend"), *(Variant(name, (name,)) for name in others)]


def typed(text: str, models: tuple[str, ...]) -> Variant:
    """From settings as on the command line: "hierstt.alpha = 0.5; hierstt.full_steps = 300"."""
    try:
        lines = [line.partition("=") for line in text.split(";")]
        changes = {name.strip(): tomllib.loads(f"v = {value}")["v"] for name, _, value in lines}
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"--variant: write {text!r} as in TOML, like 'hourly.reads=\"counts\"'."
        ) from None
    for name in changes.keys() & {
        "forecast.days",
        "forecast.hours",
        "forecast.inactive_after_days",
    }:
        raise InputError(f"--variant: {name} is the same for all variants. Set it in the settings.")
    return Variant(text, models, changes)


def studied(study: str, unit: Unit) -> list[Variant]:
    if study == "papers":
        parts = ("alpha",) if unit == "day" else ("features", "penalty", "cascade")
        models = [Variant(name, (name,)) for name in _PAPERS_MODELS[unit]]
        return models + [variant for part in parts for variant in studied(part, unit)]
    if unit != (needed := "day" if study == "alpha" else "hour"):
        raise InputError(f"--study {study} needs --unit {needed}.")
    return [
        Variant(label, (model,), changes | MEANS_ONLY, study)
        for label, model, changes in _STUDIES[study]
    ]


def with_seeds(variants: list[Variant], seeds: int) -> list[Variant]:
    """Those of a neural network alone are repeated under other seeds."""
    return [
        replace(variant, seed=seed)
        for variant in variants
        for seed in range(seeds if any(MODELS[name].anchored for name in variant.models) else 1)
    ]


def _features(label: str, **changes: Any) -> tuple[str, str, dict[str, Any]]:
    own = {f"hourly.{name.replace('__', '.')}": value for name, value in changes.items()}
    return (label, "ridge", own | _ON_COUNTS)


def _only(*kept: str) -> list[str]:
    return [group for group in _GROUPS if group not in kept]


_STUDIES: dict[str, list[tuple[str, str, dict[str, Any]]]] = {
    "alpha": [
        (f"alpha {alpha:g}", "hierstt", {"hierstt.alpha": alpha})
        for alpha in (0, 0.3, 0.5, 0.7, 0.99, 0.999)
    ],
    "features": [
        _features("all features"),
        _features("top 50", ridge__top_features=50),
        *(_features(f"{days} days of lags", lag_days=days) for days in (14, 7)),
        *(_features(f"without {group}", without_features=[group]) for group in _GROUPS),
        _features(
            "last hours and calendar", without_features=_only("last-hours", "cycles", "events")
        ),
        _features("last hours alone", without_features=_only("last-hours")),
    ],
    "penalty": [
        (f"{model}, penalty {penalty}", model, {"hourly.penalty": penalty})
        for model in ("ridge", "hourly-lightgbm")
        for penalty in (1, 2, 3)
    ],
    "cascade": [
        ("whole cascade", "cascade", _ON_COUNTS),
        *(
            (f"cascade without {part}", "cascade", {"hourly.cascade_without": [part]} | _ON_COUNTS)
            for part in ("coupling", "sites", "categories")
        ),
    ],
}
