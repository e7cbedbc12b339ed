"""Time `forecaster ingest` of a large visit log against a bare Polars read and group-by of it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from multiprocessing import get_context
from pathlib import Path

import click
import polars as pl

from forecaster.demo.network import TIMEZONE, generate

BARE = (
    "import polars as pl; pl.read_csv('visits.csv', try_parse_dates=True)"
    ".group_by(pl.col('arrival').dt.truncate('1h'), 'region', 'site', 'triage').len()"
)


def measure(folder, *words):
    """Seconds and peak gigabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def write_visits(path, visits, ids):
    log = generate(81, visits // 15_000, 0, date(2024, 1, 1)).visits.tail(visits)
    if ids:
        log = log.with_columns(visit_id=pl.format("V{}", pl.int_range(pl.len())))
    log.write_csv(path, datetime_format="%Y-%m-%d %H:%M")
    print(f"{len(log):,} visits, {path.stat().st_size / 2**20:.0f} MB")


@click.command(help=__doc__)
@click.option("--visits", default=10_000_000)
@click.option("--ids", is_flag=True, help="Give each visit an id, which has to be hashed.")
@click.option("--repeats", default=3)
def main(visits, ids, repeats):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, as a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            pool.submit(write_visits, Path(folder, "visits.csv"), visits, ids).result()
        init = measure(
            folder,
            "-m",
            "forecaster",
            "init",
            "visits.csv",
            "--country=GB",
            f"--timezone={TIMEZONE}",
        )
        bare, ours = [], []
        for _ in range(repeats):
            shutil.rmtree(Path(folder, "store"), ignore_errors=True)
            bare.append(measure(folder, "-c", BARE))
            ours.append(measure(folder, "-m", "forecaster", "ingest"))
    for name, (seconds, gigabytes) in {
        "init": init,
        "bare Polars": min(bare),
        "ingest": min(ours),
    }.items():
        print(f"{name}: {seconds:.1f} s, {gigabytes:.1f} GB")
    print(f"ratio: {min(ours)[0] / min(bare)[0]:.2f}")


if __name__ == "__main__":
    main()
