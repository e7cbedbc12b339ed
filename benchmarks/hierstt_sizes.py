"""Train HierSTT once and score it on later windows, as its paper does.

Run it in a folder that `forecaster init` has set up. The defaults are the paper's dates.
"""

import time
from datetime import date, timedelta
from pathlib import Path

import click
import numpy as np

from forecaster import inputs, settings
from forecaster.models.hierstt import HierSTT
from forecaster.models.protocol import Context
from forecaster.progress import show_logs
from forecaster.settings import models

HORIZON = 28


@click.command(help=__doc__)
@click.argument("size", type=click.Choice(["compact", "paper"]))
@click.option("--history-from", type=date.fromisoformat, default="2021-08-01")
@click.option("--trained-before", type=date.fromisoformat, default="2023-12-03")
@click.option("--first-issue", type=date.fromisoformat, default="2024-01-14")
@click.option("--issues", default=71)
def main(size, history_from, trained_before, first_issue, issues):
    show_logs()
    found = settings.load(Path("forecaster.toml"))
    record = inputs.load(found, date.today()).record.since(history_from)
    options = models.HierSTT(size=size, time_limit_minutes=24 * 60)
    context = Context("day", HORIZON, 0, options, models.Hourly(), time.monotonic)
    start = time.process_time()
    fitted = HierSTT.fit(record.as_of(trained_before), context, None)
    print(f"{size}: trained in {time.process_time() - start:.0f} CPU seconds")

    tree, actual = record.hierarchy, record.as_of(record.end).actual
    dates = [first_issue + timedelta(n) for n in range(issues)]
    means = np.hstack([fitted.predict(record.as_of(day), HORIZON) for day in dates])
    truth = tree.sum_up(
        np.hstack([actual[:, (d - record.first).days :][:, :HORIZON] for d in dates])
    )
    gaps = np.abs(tree.sum_up(means[tree.series_rows]) - means)
    for depth, level in enumerate(("total", *tree.keys)):
        rows = tree.at(depth)
        wape = np.nansum(np.abs(means - truth)[rows]) / np.nansum(truth[rows])
        gap = gaps[rows].sum() / means[rows].sum()
        print(f"{level}: WAPE {wape:.2%}, aggregation error {gap:.2%}")


if __name__ == "__main__":
    main()
