from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from forecaster.core.calendar import Calendar
from forecaster.models import hour_profile
from forecaster.models.hourly import cascade, features, networks
from forecaster.models.hourly.panel import Examples, Panel
from forecaster.models.neural import training
from forecaster.models.registry import MODELS
from forecaster.settings.models import Hourly
from tests import builders

LEARNED = ["ridge", "hourly-lightgbm", "tcn", "lstm", "cascade"]
WINTER = date(2022, 11, 1)  # No clock change for 140 days.


def fit(name, history, **options):
    context = builders.context("hour", hourly=Hourly(**options))
    return MODELS[name].load().fit(history, context, None)


def with_rates(rates, tree=builders.ONE_SITE):
    made = builders.record(tree, rates.shape[-1] // 24, hourly=True, first=WINTER)
    made.hourly[:] = np.random.default_rng(0).poisson(rates)
    return made


def waves(days, lasting, seed=1):
    noise = np.random.default_rng(seed).normal(0, 0.3, 24 * days)
    return np.exp(lfilter([np.sqrt(1 - lasting**2)], [1, -lasting], noise))


def next_hour_gain(name, made, rates, node, **options):
    """The share of the last week's variance in rates that forecasts one hour ahead explain."""
    model = fit(name, made.as_of(made.end - timedelta(7)), reads="counts", **options)
    mornings = [made.as_of(made.end - timedelta(back)) for back in range(7, 0, -1)]
    found = [
        model.predict(made.during(m, h), 2)[node, h] for m in mornings for h in range(0, 24, 4)
    ]
    return 1 - np.mean((found - rates[-168::4]) ** 2) / np.mean(
        (rates[-168::4] - rates.mean()) ** 2
    )


def test_at_lead_one_the_lags_are_the_papers_and_later_leads_read_only_the_past():
    panel = Panel.of(builders.history(with_rates(np.full(24 * 60, 9))), None, 50)
    y = panel.misses[0] = np.random.default_rng(0).normal(size=panel.misses.shape[1])
    t = 1000
    papers = [y[t - k] for k in (1, 2, 3)]
    papers += [y[t - 24 * day - k] for day in range(1, 31) for k in range(4)]
    papers += [y[t - k] - y[t - k - 1] for k in range(1, 25)]
    papers += [y[t - k] - 2 * y[t - k - 1] + y[t - k - 2] for k in range(1, 25)]
    every_lead = Examples(np.zeros(168, int), np.full(168, t), np.arange(1, 169))
    np.testing.assert_allclose(features.lags(panel, every_lead)[0], papers, atol=1e-5)
    ramadan = 1
    assert len(papers) + features.CALENDAR_FEATURES - ramadan == 183

    cut = replace(panel, misses=np.where(np.arange(len(y)) < t, panel.misses, np.nan))
    np.testing.assert_array_equal(
        *(features.features(p, every_lead, Hourly()) for p in (panel, cut))
    )


@pytest.mark.parametrize("name", LEARNED)
def test_without_an_offset_it_learns_that_busy_hours_come_in_waves(name):
    rates = 30 * waves(100, 0.9)
    assert next_hour_gain(name, with_rates(rates), rates, 1, full_steps=60) > 0.4


def test_the_cascade_learns_that_one_site_leads_another():
    # Each hour's rate is new, so only the leader's last hour says anything of the follower's next.
    leader, other = 60 * waves(371, 0), 60 * waves(371, 0, seed=2)
    follower = np.roll(leader, 1)
    made = with_rates(np.array([leader, follower, other]), builders.NETWORK)
    node = builders.NETWORK.index["N", "B"]
    with_sites, without = (
        next_hour_gain("cascade", made, follower, node, full_steps=steps, cascade_without=parts)
        for steps, parts in ((300, ("categories",)), (1, ("sites", "categories")))
    )
    assert with_sites > 0.5 and without < 0.2


def test_each_layer_of_the_cascade_trains_after_the_last_outcome_of_those_above(monkeypatch):
    seen, outcomes, grow = [], Panel.outcomes, cascade._Layers.grow_trees
    for owner, name, real in (
        (networks, "fit", networks.fit),
        (cascade._Layers, "grow_trees", grow),
    ):
        monkeypatch.setattr(owner, name, lambda *a, real=real: seen.append([]) or real(*a))
    monkeypatch.setattr(Panel, "outcomes", lambda p, e: seen[-1].append(e) or outcomes(p, e))
    fit("cascade", builders.history(days=70, hourly=True), full_steps=2)
    first = [min(e.issue.min() for e in layer) for layer in seen]
    last = [max(e.hour.max() for e in layer) for layer in seen]
    assert len(seen) == 3 and last[0] < first[1] and last[1] < first[2]


def test_each_ablation_of_the_cascade_cuts_what_it_names():
    history = builders.history(days=70, hourly=True)

    def changes(*without):
        """By site, and whether they follow the first layer."""
        model = fit("cascade", history, full_steps=5, cascade_without=without)
        panel = Panel.of(history, model.structural, 31)
        before = model.changes(panel)
        model.learned["total.out.bias"] += 0.5
        return before, not np.array_equal(model.changes(panel)[-3:], before[-3:])

    (whole, coupled), (no_trees, _) = changes(), changes("categories")
    assert coupled and not changes("coupling")[1]
    assert not np.allclose(whole[-3:], no_trees[-3:]) and not np.allclose(*no_trees[-2:])
    top_down = changes("sites", "categories")[0]
    np.testing.assert_allclose(top_down, np.broadcast_to(top_down[0], top_down.shape), atol=1e-6)


@pytest.mark.parametrize("name", LEARNED)
def test_a_higher_penalty_lowers_the_share_of_under_forecasts(name):
    made = with_rates(np.full(24 * 77, 12.5))
    history = made.as_of(made.end - timedelta(7))
    even, cautious = (
        np.mean(
            made.hourly[0, -168:]
            > fit(name, history, penalty=p, full_steps=20).predict(history, 7)[1]
        )
        for p in (1, 5)
    )
    assert cautious < even - 0.05


def test_the_second_phase_trains_on_everything_for_as_long_as_the_first_found_best(monkeypatch):
    runs = []

    def train(network, batches, *rest):
        runs.append((network, len(batches), max(batch.hour.max() for batch in batches)))
        return 7

    monkeypatch.setattr(training, "train", train)
    fit("tcn", builders.history(with_rates(np.full(24 * 132, 9))), full_steps=20)
    (trial, tried, early), (final, steps, late) = runs
    assert (tried, steps) == (20, 7) and trial is not final
    assert (early // 24, late // 24) == (115, 130)


def test_new_years_night_has_its_own_hours():
    made = builders.record(builders.ONE_SITE, 725, size=300, hourly=True, first=date(2021, 12, 30))
    days, hours = (make(made.first, 732) for make in (made.calendar.days, made.calendar.hours))
    is_new_year = (days.month == 1) & (days.day_of_month == 1)
    made.hourly[:, np.flatnonzero(is_new_year[hours.day] & (hours.clock < 4))] += 20
    history = builders.history(made)
    shares = hour_profile.shares(history, hour_profile.fit(history), 14)[0].reshape(14, 24)
    nights = shares[:, :4].sum(axis=1)
    assert history.issue + timedelta(7) == date(2024, 1, 1)
    assert nights[7] > 2 * np.delete(nights, 7).max()


def test_ramadan_has_its_own_hours_where_it_is_kept():
    riyadh = Calendar("SA", None, "Asia/Riyadh")
    days, hours = (make(date(2023, 1, 1), 440) for make in (riyadh.days, riyadh.hours))
    assert str(days.dates[days.ramadan & (days.month == 3)][0]) == "2023-03-23"
    assert not builders.CALENDAR.days(date(2023, 1, 1), 440).ramadan.any()
    busy = np.where(days.ramadan[hours.day], hours.clock < 6, (hours.clock // 6) == 2)
    made = builders.record(builders.ONE_SITE, 440, first=days.first)
    counts = np.random.default_rng(0).poisson(8 + 20 * busy)[None].astype(np.float32)
    made = replace(made, calendar=riyadh, hourly=counts, daily=made.daily * np.nan)
    in_zone = pl.col("arrival", "departure").dt.convert_time_zone(riyadh.timezone)
    history = replace(made, visits=made.visits.with_columns(in_zone)).as_of(date(2024, 3, 8))
    shares = hour_profile.shares(history, hour_profile.fit(history), 7)[0].reshape(7, 24)
    assert shares[0].argmax() >= 12 and shares[-1].argmax() < 6
