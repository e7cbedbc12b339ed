"""Time whole runs on a generated national network, beside statsforecast on the same cores.

The network has 5 regions, 5 triage levels and hourly counts. Install the benchmark
extra first, or name another environment's Python with --peer-python.
"""

import json
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import date, timedelta
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import polars as pl
import psutil

from forecaster.demo.network import CALENDAR, TRIAGE_SHARES, Demand
from forecaster.ingest.folders import SETTLE_SECONDS

END = date(2024, 3, 6)
NIGHTS = [END - timedelta(back) for back in (2, 1, 0)]


def write_network(folder, sites, years):
    """The history in a file for each 90 sites, and beside it, a file for each later night."""
    random = np.random.default_rng(0)
    demand = Demand(sites, round(365.25 * years), random, END)
    (folder / "data").mkdir(parents=True)
    day, later = pl.col("hour").dt.date(), []
    for first in range(0, sites, 90):
        parts = []
        for site in demand.sites[first : first + 90]:
            rates = demand.daily(site)[demand.hours.day] * demand.shape
            parts += [
                pl.DataFrame(
                    {"hour": demand.hours.times, "arrivals": random.poisson(rates * share)}
                ).with_columns(region=pl.lit(site.region), site=pl.lit(site.name), triage=level)
                for level, share in enumerate(TRIAGE_SHARES, 1)
            ]
        table = pl.concat(parts)
        table.filter(day < NIGHTS[0]).write_parquet(folder / "data" / f"history-{first}.parquet")
        later.append(table.filter(day >= NIGHTS[0]))
    for night in NIGHTS[1:]:
        pl.concat(later).filter(day == night - timedelta(1)).write_parquet(
            folder / f"{night}.parquet"
        )
    time.sleep(SETTLE_SECONDS)


def apart(function, *arguments):
    """In a process of its own, so that this one holds no memory while the others are timed."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def timed(name, command, folder):
    """Prints and returns the seconds. Memory is the peak over the process and its workers."""
    started, peak = time.perf_counter(), 0
    with (folder / "log").open("a") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    if process.returncode not in (0, 1 if name == "status" else 0):
        raise click.ClickException(f"{name} failed: see {folder / 'log'}")
    seconds = time.perf_counter() - started
    print(f"{name}: {seconds:.1f} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--sites", default=81)
@click.option("--years", default=3)
@click.option("--horizon", default=28)
@click.option("--peer-python", default=sys.executable)
@click.option("--peer/--no-peer", default=True)
@click.option("--others", is_flag=True, help="Also time the other commands.")
def main(folder, sites, years, horizon, peer_python, peer, others):
    folder = folder.absolute()
    apart(write_network, folder, sites, years)

    def forecaster(name, *words):
        return timed(name, [sys.executable, "-m", "forecaster", *map(str, words)], folder)

    def night(name, day, *options):
        with suppress(FileNotFoundError):
            shutil.move(folder / f"{day}.parquet", folder / "data")
        seconds = forecaster(name, "run", "--date", day, *options)
        summary = json.loads((folder / "output" / str(day) / "run.json").read_text())
        assert not summary["fallbacks"]
        print(f"  {summary['timings_seconds']}", flush=True)
        return seconds

    place = ("--country=GB", "--subdivision=ENG", f"--timezone={CALENDAR.timezone}")
    forecaster("init", "init", "data", *place)
    config = folder / "forecaster.toml"
    config.write_text(config.read_text().replace("# days = 28", f"days = {horizon}"))
    seconds = {
        "first run": night("first run", NIGHTS[0]),
        "usual night": night("usual night", NIGHTS[1]),
        "structural": night("structural", NIGHTS[2], "--model", "structural"),
    }
    if others:
        forecaster("update", "run", "--date", f"{NIGHTS[1]}T12:00")
        for words in (["check"], ["history"], ["send", "--date", END], ["status"], ["--help"]):
            forecaster(words[0], *words)
        forecaster("backtest", "backtest", "--unit=day", "--issues=6")
    if peer:
        script = Path(__file__).absolute().with_name("peer.py")
        apart(write_peers_series, folder)
        timed("statsforecast, as a process", [peer_python, script], folder)
        theirs = float((folder / "peer-seconds").read_text())
        print(f"statsforecast, fitting and forecasting alone: {theirs:.1f} s")
        for name, ours in seconds.items():
            print(f"{name}: {theirs / ours:.2f} times as fast")


def write_peers_series(folder):
    """Every node's days, and its last 26 weeks of hours."""
    keys, hour = ["region", "site", "triage"], pl.col("hour")
    counts = pl.read_parquet(folder / "data").with_columns(hour.dt.convert_time_zone("UTC"))
    units = {
        "days": counts.with_columns(ds=hour.dt.date()),
        "hours": counts.filter(hour > hour.max() - timedelta(weeks=26)).with_columns(
            ds=hour.dt.replace_time_zone(None)
        ),
    }
    for unit, table in units.items():
        names = (pl.concat_str(pl.lit("all"), *keys[:depth], separator="/") for depth in range(4))
        nodes = (
            table.group_by("ds", unique_id=name).agg(y=pl.sum("arrivals") * 1.0) for name in names
        )
        pl.concat(nodes).sort("unique_id", "ds").write_csv(folder / f"peer-{unit}.csv")


if __name__ == "__main__":
    main()
