"""A run's folder: written whole, or not at all."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

from forecaster import __version__
from forecaster.core.tables import write_csv
from forecaster.ingest.set_aside import FileReport
from forecaster.reporting.cautions import cautions
from forecaster.settings import Settings
from forecaster.staffing.outlook import Outlook


@dataclass
class Timings:
    seconds: dict[str, float] = field(default_factory=dict)
    _last: float = field(default_factory=time.perf_counter)

    def done(self, step: str) -> None:
        now = time.perf_counter()
        self.seconds[step], self._last = round(now - self._last, 2), now


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `folder` once the block has ended well."""
    draft, old = (folder.with_name(f".{folder.name}.{kind}") for kind in ("draft", "old"))
    if old.exists() and not folder.exists():  # A run was killed between the two renames below.
        old.rename(folder)
    for leftover in (draft, old):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_tables(outlook: Outlook, folder: Path) -> None:
    for name, table in outlook.tables().items():
        write_csv(table, folder / f"{name}.csv")
        table.write_parquet(folder / f"{name}.parquet")


def write_summary(
    outlook: Outlook, settings: Settings, files: list[FileReport], timings: Timings, folder: Path
) -> None:
    history, forecast = outlook.history, outlook.forecast
    tree = history.hierarchy
    libraries = ("numpy", "polars", "torch", "mapie", "holidays")
    summary = {
        "date": history.issue,
        "issued": history.now.isoformat(),
        "versions": {"forecaster": __version__} | {name: version(name) for name in libraries},
        "inputs": {
            "sources": {source.name: source.path or "query" for source in settings.sources},
            "files_read": [asdict(report) for report in files],
            "history_from": history.days.first,
            "complete_through": {
                tree.label(site): history.complete_through(row)
                for row, site in enumerate(tree.sites)
            },
            "inactive": {" / ".join(site): last for site, last in history.inactive.items()},
        },
        "models": forecast.weights,
        "hourly_models": forecast.hour_weights,
        "fallbacks": forecast.fallbacks,
        "cautions": cautions(outlook, ()),
        "timings_seconds": timings.seconds,
    }
    text = json.dumps(summary, indent=2, default=str, ensure_ascii=False)
    (folder / "run.json").write_text(text + "\n", encoding="utf-8")
