"""Hourly accuracy that the tables of `forecaster backtest` do not show.

Run it in a folder that `forecaster init` has set up for hourly data. It scores the sites.
"""

import time
from datetime import date, datetime, timedelta
from pathlib import Path

import click
import numpy as np

from forecaster import inputs, settings
from forecaster.core.ranges import read_spans
from forecaster.evaluation.backtest import issued
from forecaster.forecasting.issue import forecast_days
from forecaster.forecasting.members import Members
from forecaster.models.protocol import Context
from forecaster.models.registry import MODELS

first_issue = click.argument("first", type=datetime.fromisoformat)


class Task:
    def __init__(self):
        self.settings = settings.load(Path("forecaster.toml"))
        loaded = inputs.load(self.settings, date.today())
        record = loaded.record
        self.members = Members(
            record, self.settings, forecast_days(self.settings), loaded.store.cache()
        )
        whole = record.as_of(record.end)
        actual = np.where(whole.hours.repeated, np.nan, whole.actual_hours)
        self.actual = np.pad(actual, [(0, 0), (0, 200)], constant_values=np.nan)

    def forecasts(self, times, models=()):
        """Each forecast, with what then happened (nodes, hours)."""
        for history, forecast in issued(self.members, times, models, hours=True):
            start = len(history.hours) + forecast.start
            yield forecast, forecast.hierarchy.sum_up(self.actual[:, start : start + 168])

    def misses(self, times, hours, models=()):
        """Of the mean, as (issue times, nodes, hours)."""
        return np.array(
            [
                actual[:, :hours] - f.hierarchy.sum_up(f.hourly[:, f.start : f.start + hours])
                for f, actual in self.forecasts(times, models)
            ]
        )


def every(first, count, hours):
    return [first + timedelta(hours=hours * n) for n in range(count)]


@click.group(help=__doc__)
def main():
    pass


@main.command()
@first_issue
@click.argument("issues", type=int)
@click.argument("step_hours", type=int)
@click.argument("names", nargs=-1)
def models(first, issues, step_hours, names):
    """MAE of the week from each midnight, and of the next hour at each hour of those days."""
    task, midnights = Task(), every(first, issues, step_hours)
    history, options = task.members.history(midnights[-1].date()), task.settings
    context = Context("hour", 29, 0, options.hierstt, options.hourly, time.monotonic)
    hours = [hour for midnight in midnights for hour in every(midnight, 24, 1)]
    for name in names:
        model, start = MODELS[name].load(), time.process_time()
        model.fit(history, context, None).predict(history, 29)
        seconds = time.process_time() - start
        next_hour, week = (task.misses(t, n, (name,)) for t, n in ((hours, 1), (midnights, 168)))
        errors = [
            f"{np.nanmean(np.abs(misses[:, rows])):.3f}"
            for rows in (history.hierarchy.site_rows, slice(0, 1))
            for misses in (next_hour, week)
        ]
        print(f"{name}: sites and total, next hour and week: {errors}; a full fit {seconds:.1f} s")


@main.command()
@first_issue
@click.argument("issues", type=int)
def next_hour(first, issues):
    """MAE one hour ahead, at every hour."""
    print(f"MAE {np.nanmean(np.abs(Task().misses(every(first, issues, 1), 1)[:, -1])):.4f}")


@main.command()
@first_issue
@click.argument("issues", type=int)
def pinball(first, issues):
    """Mean pinball loss over the percentiles 5 to 95 and leads of 0 to 48 hours, twice a day."""
    levels, spans = np.arange(5, 100, 5), [range(lead, lead + 1) for lead in range(49)]
    losses = []
    for forecast, actual in Task().forecasts(every(first, issues, 12)):
        misses = actual[-1, :49, None] - read_spans(forecast, spans, tuple(levels))[-1]
        losses.append(np.maximum(misses * levels / 100, misses * (levels / 100 - 1)))
    print(f"pinball loss {np.nanmean(losses):.4f}")


@main.command()
@first_issue
@click.argument("issues", type=int)
@click.argument("step_hours", type=int)
def spans(first, issues, step_hours):
    """Coverage of the 12-hour totals from 07:00 and 19:00, at each level."""
    shifts = [range(start, start + 12) for start in range(7, 157, 12)]
    inside = []
    for forecast, actual in Task().forecasts(every(first, issues, step_hours)):
        totals = np.stack([actual[:, span].sum(axis=1) for span in shifts], axis=1)[..., None]
        ranges = read_spans(forecast, shifts, (10, 2.5, 90, 97.5))
        # An outcome on an end counts half.
        inside.append(50 * (np.sign(totals - ranges[..., :2]) + np.sign(ranges[..., 2:] - totals)))
    tree = forecast.hierarchy
    for depth, level in enumerate(("total", *tree.keys)):
        held = np.nanmean(np.array(inside)[:, tree.at(depth)], axis=(0, 1, 2))
        print(f"{level}: 80% range {held[0]:.1f}, 95% range {held[1]:.1f}")


if __name__ == "__main__":
    main()
