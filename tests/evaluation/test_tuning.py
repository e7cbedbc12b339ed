import numpy as np
import polars as pl
import pytest
from optuna.distributions import CategoricalDistribution

from forecaster.evaluation import tuning
from forecaster.evaluation.backtest import Backtest
from tests import builders


@pytest.fixture
def project(project):
    """Ridge on plain counts, whose profile a huge alpha flattens."""
    made = builders.record(builders.ONE_SITE, 200, hourly=True, size=400)
    hours = builders.CALENDAR.hours(made.first, 200).times
    project.init(
        pl.DataFrame({"hour": hours, "site": "A", "arrivals": made.hourly[0].astype(np.int64)})
    )
    project.edit("# days = 28", "days = 7\nhours = 48\npaths = 200")
    project.add('[hourly]\nreads = "counts"\nridge.alpha = 1000   # Too high.')
    return project


@pytest.fixture
def runs(monkeypatch):
    """Each backtest that tuning makes: its plan, and its variants."""
    found, run = [], Backtest.run
    monkeypatch.setattr(tuning, "SEARCH_ISSUES", 3)
    monkeypatch.setattr(tuning, "HELD_OUT_ISSUES", 3)
    monkeypatch.setattr(
        Backtest, "run", lambda self, v, w: found.append((self.plan, v)) or run(self, v, w)
    )
    return found


def tune(project, *options):
    return project.cli(
        "tune", "--model", "ridge", "--jobs", 1, "--history-from", "2022-01-03", *options
    ).stdout


def test_it_resumes_checks_on_a_later_period_and_applies_what_wins(project, runs):
    before = project.config.read_text()
    assert "After 1 trials" in tune(project, "--minutes", 0)
    assert project.config.read_text() == before
    assert "After 2 trials" in (printed := tune(project, "--trials", 2, "--apply"))
    (search, first), _, (_, second), (held_out, _) = runs
    assert first[0].changes != second[0].changes
    assert (held_out.first_issue - search.times[-1]).total_seconds() >= 3600 * search.horizon
    alpha = project.settings().hourly.ridge.alpha
    assert alpha < 1000 and f"hourly.ridge.alpha = {alpha}" in printed
    assert project.config.read_text() == before.replace("1000   #", f"{alpha}   #")


def test_settings_that_lose_on_the_later_period_are_not_applied(project, runs, monkeypatch):
    project.edit("alpha = 1000", "alpha = 0.01")
    monkeypatch.setitem(
        tuning.SPACES, "ridge", ("hourly.ridge", {"alpha": CategoricalDistribution([99.0])})
    )
    before = project.config.read_text()
    assert "Keep the current" in tune(project, "--trials", 1, "--apply", "--loss", "asymmetric")
    assert project.config.read_text() == before


@pytest.mark.parametrize("model", tuning.SPACES)
def test_each_end_of_a_search_space_can_be_applied(project, model):
    section, space = tuning.SPACES[model]
    for end, choice in (("low", 0), ("high", -1)):
        values = {
            n: d.choices[choice] if hasattr(d, "choices") else getattr(d, end)
            for n, d in space.items()
        }
        tuning.apply(project.config, {f"{section}.{name}": value for name, value in values.items()})
        found = project.settings()
        for part in section.split("."):
            found = getattr(found, part)
        assert {name: getattr(found, name) for name in values} == values
