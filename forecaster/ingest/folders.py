"""Which files a source's path stands for, and whether they are ready."""

import glob
import time
from pathlib import Path

from forecaster.errors import InputError

SETTLE_SECONDS = 1.5
_TABLES = (".csv", ".tsv", ".txt", ".gz", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet")
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")


def list_files(path: Path) -> list[Path]:
    """The file, a folder's tables, or a pattern's matches: oldest first, so that later ones win."""
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.iterdir() if file.suffix.lower() in _TABLES]
    elif glob.has_magic(str(path)):
        folder = next(parent for parent in path.parents if parent.is_dir())
        found = list(folder.glob(str(path.relative_to(folder))))
    else:
        raise InputError(f"{path} does not exist. Check the path.")
    files = [
        file
        for file in found
        if file.is_file()
        and not file.name.startswith((".", "~$"))
        and file.suffix.lower() not in _UNFINISHED
    ]
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file))


def stamp(path: Path) -> str:
    """Changes whenever the file does."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def wait_to_settle(path: Path) -> None:
    """Give a file that was written to a moment ago the time to show that it is still growing."""
    age = time.time() - path.stat().st_mtime
    if abs(age) < SETTLE_SECONDS:
        time.sleep(SETTLE_SECONDS - max(age, 0))
