"""statsforecast's part in national.py: fit and forecast every node, with ranges, on all cores."""

import time
from pathlib import Path

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import MSTL, AutoETS

if __name__ == "__main__":
    days, hours = (
        pd.read_csv(f"peer-{unit}.csv", parse_dates=["ds"]) for unit in ("days", "hours")
    )
    started = time.perf_counter()
    for table, model, unit, horizon in (
        (days, AutoETS(7), "D", 28),
        (hours, MSTL([24, 168]), "h", 168),
    ):
        StatsForecast([model], unit, n_jobs=-1).forecast(horizon, table, level=[50, 80, 90, 95])
    Path("peer-seconds").write_text(str(time.perf_counter() - started))
