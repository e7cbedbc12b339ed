"""Which staffing rules hold at each site, and their ratios by category."""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest.names import renames
from forecaster.ingest.plans import find_place
from forecaster.ingest.roster import Roster
from forecaster.settings import Settings
from forecaster.settings.staffing import Role, Rules

# For nurses, where a triage scale is declared. Less urgent patients have the general ratio.
_BY_ACUITY = {"1": 1.0, "2": 2.0}


@dataclass(frozen=True)
class Staff:
    """Each site's rules, and the planned roster."""

    rules: dict[Node, Rules]
    roster: Roster


def rules_by_site(settings: Settings, tree: Hierarchy) -> dict[Node, Rules]:
    """Raises InputError for a site or category that the settings name and the data lacks."""
    found: dict[Node, Rules] = dict.fromkeys(tree.sites, settings.staffing)
    for name, rules in settings.staffing.sites.items():
        found[find_place(tree, name, settings, "staffing.sites", site=True)] = rules
    categories = sorted({fold(path[-1]) for path in tree.series}) if tree.category else []
    for rules in (settings.staffing, *settings.staffing.sites.values()):
        for name, role in rules.roles.items():
            for category in _own_ratios(settings, role).keys() - set(categories):
                hint = suggestion(category, categories) if categories else "The data has none."
                raise InputError(
                    f"staffing.roles.{name}.ratios: {category!r} is not a category in the data."
                    f" {hint}"
                )
    return found


def patients_each(settings: Settings, rules: Rules, name: str, series: tuple[Node, ...]) -> Floats:
    """Per series, how many patients one person of a role looks after."""
    role = rules.roles[name]
    by_acuity = _BY_ACUITY if settings.triage_scale and name == "nurse" else {}
    ratios = by_acuity | _own_ratios(settings, role)
    return np.array([ratios.get(fold(path[-1]), role.patients_each) for path in series])


def _own_ratios(settings: Settings, role: Role) -> dict[str, float]:
    standard = renames(settings.category, settings) if settings.category else {}
    return {fold(standard.get(fold(name), name)): ratio for name, ratio in role.ratios.items()}
