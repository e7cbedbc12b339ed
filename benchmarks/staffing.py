"""Replay nurse plans against real occupancy, at one nurse per four patients present.

Run it in a folder that `forecaster init` has set up for one site's visit log with departures.
Each week's plan is made at midnight, and every plan is scaled to the same nurse-hours.
"""

from datetime import date, datetime, timedelta
from pathlib import Path

import click
import numpy as np

from forecaster import inputs, settings
from forecaster.core.paths import draw
from forecaster.core.ranges import percentiles
from forecaster.evaluation.backtest import issued
from forecaster.forecasting.issue import forecast_days
from forecaster.forecasting.members import Members
from forecaster.staffing.outlook import model_occupancy

PATIENTS_PER_NURSE = 4
WEEKS = 6


@click.command(help=__doc__)
@click.argument("first_issue", type=datetime.fromisoformat)
@click.option("--issues", default=13)
@click.option("--step-days", default=8)
def main(first_issue, issues, step_days):
    found = settings.load(Path("forecaster.toml"))
    loaded = inputs.load(found, date.today())
    members = Members(loaded.record, found, forecast_days(found), loaded.store.cache())
    visits = loaded.record.visits.drop_nulls()
    came, left = (visits[column].sort() for column in ("arrival", "departure"))

    def present(hours):
        checks = hours + timedelta(minutes=30)
        return came.search_sorted(checks, "right") - left.search_sorted(checks, "right")

    plans, actual = [], []
    times = [first_issue + timedelta(step_days * n) for n in range(issues)]
    for history, forecast in issued(members, times, (), hours=True):
        (drawn,) = draw(forecast, 8)
        paths = model_occupancy(history, forecast, loaded.staff.rules)[1].draw(drawn).sum(axis=0)
        hours, finished = history.hours, history.visits.drop_nulls()
        slots = forecast.hours.slot[:168] % 168

        def last_weeks(values, hours=hours, slots=slots):
            return hours.by_clock(values * 1.0)[-7 * WEEKS :].reshape(WEEKS, 168)[:, slots]

        crowds = last_weeks(present(hours.times).to_numpy())
        arrivals = np.nanmean(last_weeks(history.actual_hours.sum(axis=0)), axis=0)
        stay = (finished["departure"] - finished["arrival"]).mean() / timedelta(hours=1)
        plans.append(
            {
                "forecaster's p85": percentiles(paths[:168], (85,))[:, 0],
                "six-week mean arrivals times mean stay": arrivals * stay,
                "six-week mean occupancy": np.nanmean(crowds, axis=0),
                "six-week p85 occupancy": np.nanpercentile(crowds, 85, axis=0),
            }
        )
        actual.append(present(forecast.hours.times.head(168)).to_numpy())

    actual, budget = np.array(actual), sum(plan["forecaster's p85"].sum() for plan in plans)
    print(f"{budget / PATIENTS_PER_NURSE:,.0f} nurse-hours each")
    for name in plans[0]:
        planned = np.array([plan[name] for plan in plans])
        short = (actual - planned * budget / planned.sum()).clip(0).sum() / PATIENTS_PER_NURSE
        print(f"{name}: {short:,.0f} short; at or under it in {np.mean(actual <= planned):.1%}")


if __name__ == "__main__":
    main()
