"""How often real occupancy was at or under the planning percentile of the forecast's.

Run it in a folder that `forecaster init` has set up for one site's visit log with departures.
"""

from datetime import date, timedelta
from pathlib import Path

import click
import numpy as np

from forecaster import inputs, settings
from forecaster.core.ranges import percentiles
from forecaster.forecasting.issue import forecast_days, issue_forecast
from forecaster.forecasting.members import Members
from forecaster.staffing.nurses import NursePlanner
from forecaster.store.cache import Cache


@click.command(help=__doc__)
@click.argument("first_issue", type=date.fromisoformat)
@click.option("--issues", default=13)
@click.option("--step-days", default=8)
def main(first_issue, issues, step_days):
    found = settings.load(Path("forecaster.toml"))
    loaded = inputs.load(found, date.today())
    members = Members(loaded.record, found, forecast_days(found), Cache())
    visits = loaded.record.visits.drop_nulls()
    came, left = (visits[column].sort() for column in ("arrival", "departure"))
    held = []
    for issue in (first_issue + timedelta(step_days * n) for n in range(issues)):
        forecast = issue_forecast(members, issue)
        planner = NursePlanner(members.history(issue), forecast, found, loaded.roster)
        (drawn,) = forecast.draw(len(forecast.days))
        planned = percentiles(planner.present(drawn).sum(axis=0), (found.staffing.percentile,))
        checks = forecast.hours.times.head(168) + timedelta(minutes=30)
        actual = came.search_sorted(checks, "right") - left.search_sorted(checks, "right")
        held.append(actual.to_numpy() <= planned[:168, 0])
    print(f"at or under p{found.staffing.percentile:g} in {np.mean(held):.1%} of hours")


if __name__ == "__main__":
    main()
