"""From an analyst's question to backtests and their comparison, for the CLI and for Python."""

from dataclasses import dataclass, replace
from datetime import datetime

from forecaster.core.record import Record
from forecaster.core.tables import Unit
from forecaster.errors import InputError
from forecaster.evaluation import plan, variants
from forecaster.evaluation.backtest import Backtest, Target
from forecaster.evaluation.comparison import Comparison
from forecaster.evaluation.variants import Variant
from forecaster.forecasting.training import Workers
from forecaster.models.registry import MODELS, check_names
from forecaster.settings import Settings
from forecaster.store.cache import Cache


@dataclass(frozen=True)
class Question:
    """What is None is chosen. With `alone`, the blend is not joined by members and baselines."""

    unit: Unit | None = None
    first_issue: datetime | None = None
    issues: int | None = None
    step_hours: int | None = None
    horizon: int | None = None
    models: tuple[str, ...] = ()
    target: Target = "arrivals"
    studies: tuple[str, ...] = ()
    typed: tuple[str, ...] = ()
    seeds: int = 1
    alone: bool = False


def prepare(
    record: Record, settings: Settings, cache: Cache, question: Question
) -> list[tuple[Backtest, list[Variant]]]:
    """A backtest for each unit. Whatever is wrong with the question is refused before training."""
    check_names(question.models)
    found = []
    for unit in _units(record, question):
        usual = settings.forecast.days if unit == "day" else settings.forecast.hours
        times = plan.choose(
            record,
            unit,
            question.horizon or usual,
            question.first_issue,
            question.issues,
            question.step_hours,
        )
        asked = [
            *variants.compared(settings, unit, question.models, question.alone),
            *(variants.typed(text, question.models) for text in question.typed),
            *(variant for study in question.studies for variant in variants.studied(study, unit)),
        ]
        distinct = list({variant.label: variant for variant in asked}.values())
        backtest = Backtest(record, settings, cache, times, question.target)
        for variant in distinct:
            options = backtest.members_of(variant).settings.forecast
            check_names(options.blend, "--variant")
            check_names(options.hour_blend, "--variant", "hour")
        found.append((backtest, variants.with_seeds(distinct, question.seeds)))
    return found


def compare(backtest: Backtest, asked: list[Variant], workers: Workers) -> Comparison:
    return Comparison(backtest.run(asked, workers), backtest.record.hierarchy, backtest.plan)


def _units(record: Record, question: Question) -> tuple[Unit, ...]:
    if question.target == "occupancy" and question.unit == "day":
        raise InputError("Occupancy is forecast by the hour. Use --unit hour.")
    if question.unit:
        return (question.unit,)
    if (
        question.target == "occupancy"
        or (question.first_issue and question.first_issue.hour)
        or {"features", "penalty", "cascade"} & set(question.studies)
        or any("day" not in MODELS[name].units for name in question.models)
    ):
        return ("hour",)
    is_open = (
        replace(question, studies=tuple(set(question.studies) - {"papers"}), seeds=1) == Question()
    )
    has_hours = is_open and record.hourly is not None and record.as_of(record.end).has_hours.any()
    return ("day", "hour") if has_hours else ("day",)
