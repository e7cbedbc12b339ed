"""A user's folder, driven through the command line."""

import io
import os
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from click.testing import CliRunner

from forecaster import nightly, settings
from forecaster.cli import main
from forecaster.store.ledger import Store

FIRST = date(2023, 1, 2)
PLACE = ("--country", "GB", "--subdivision", "ENG", "--timezone", "Europe/London")


def daily_csv(days=60, sites=("A", "B"), first=FIRST, size=100):
    random = np.random.default_rng(0)
    rows = [
        f"{first + timedelta(d)},{s},{random.poisson(size)}" for d in range(days) for s in sites
    ]
    return "\n".join(["date,site,visits", *rows]) + "\n"


@dataclass
class Project:
    folder: Path

    @property
    def config(self):
        return self.folder / "forecaster.toml"

    def write(self, content, name="data.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content = content.write_csv(datetime_format="%Y-%m-%d %H:%M")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        # Dated a minute ago, so that ingest need not wait to see whether it is still growing.
        os.utime(path, (time.time() - 60,) * 2)
        return path

    def plan(self, name, text):
        """Write the events, sites or roster file, and switch its setting on."""
        self.write(text, f"{name}.csv")
        self.config.write_text(self.config.read_text().replace(f"# {name} =", f"{name} ="))

    def daily(self, day, *options, **how):
        return pl.read_parquet(self.run(day, "--no-email", *options, **how) / "daily.parquet")

    def cli(self, *args, code=0):
        words = [*map(str, args), "--config", str(self.config)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def init(self, content, *options, name="data.csv", code=0):
        return self.cli("init", self.write(content, name), *PLACE, *options, code=code)

    def init_path(self, *names):
        return self.cli("init", *(self.folder / name for name in names), *PLACE)

    def edit(self, old, new):
        text = self.config.read_text()
        assert old in text
        self.config.write_text(text.replace(old, new, 1))

    def add(self, settings):
        self.config.write_text(f"{self.config.read_text()}\n{settings}\n")

    def history(self, unit="day"):
        self.cli("ingest")
        printed = self.cli("history", "--unit", unit).stdout
        return pl.read_csv(io.StringIO(printed), infer_schema=False).cast({"count": pl.Int64})

    def run(self, day, *options, model="structural", code=0):
        self.cli("run", "--date", day, *(["--model", model] if model else []), *options, code=code)
        return self.folder / "output" / str(day)

    def settings(self):
        return settings.load(self.config)

    def live(self, day, models=("structural",), **options):
        """Run as on the morning of `day`."""
        found, midnight = self.settings(), datetime.combine(day, datetime.min.time())
        now = midnight.replace(hour=5, tzinfo=ZoneInfo(found.timezone))
        return nightly.run(found, nightly.Request(midnight, now, models, **options)).parent.parent

    def store_contents(self):
        """All but the record of runs, which a failure adds to."""
        store = Store(self.folder / "store")
        files = {path: path.read_bytes() for path in store.folder.glob("*/*")}
        kept = ("tables", "reads", "id_key", "issued", "outbox")
        return files | {name: store.select(f"SELECT * FROM {name}") for name in kept}
