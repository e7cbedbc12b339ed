"""Patients per nurse, by category."""

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.hierarchy import Hierarchy, fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest.names import renames
from forecaster.settings import Settings

# Where a triage scale is declared. Less urgent patients have the general ratio.
_BY_ACUITY = {"1": 1.0, "2": 2.0}


def check_ratios(settings: Settings, tree: Hierarchy) -> None:
    categories = sorted({fold(path[-1]) for path in tree.series}) if tree.category else []
    for name in _own_ratios(settings):
        if name not in categories:
            hint = suggestion(name, categories) if categories else "The data has no category."
            raise InputError(f"staffing.ratios: {name!r} is not a category in the data. {hint}")


def patients_per_nurse(settings: Settings, tree: Hierarchy) -> Floats:
    """Per series."""
    ratios = (_BY_ACUITY if settings.triage_scale else {}) | _own_ratios(settings)
    general = settings.staffing.patients_per_nurse
    return np.array([ratios.get(fold(path[-1]), general) for path in tree.series])


def _own_ratios(settings: Settings) -> dict[str, float]:
    standard = renames(settings.category, settings) if settings.category else {}
    given = settings.staffing.ratios.items()
    return {fold(standard.get(fold(name), name)): ratio for name, ratio in given}
