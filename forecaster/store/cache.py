"""Arrays that can be computed again: checkpoints and models' past forecasts."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

Arrays = dict[str, np.ndarray]
UNUSED_FOR = timedelta(days=7)


@dataclass
class Cache:
    """Files named by a digest of all that went into them. With no folder, held in memory."""

    folder: Path | None = None
    held: dict[str, Arrays] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)

    def has(self, key: object) -> bool:
        return _name(key) in self.held or bool(self.folder and (self.folder / _name(key)).exists())

    def get(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        return self.find(key) or self.put(key, compute())

    def find(self, key: object) -> Arrays | None:
        self._used.add(_name(key))
        if self.folder is None:
            return self.held.get(_name(key))
        try:
            return load_file(self.folder / _name(key))
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, key: object, arrays: Arrays) -> Arrays:
        return self.keep(_name(key), arrays)

    def keep(self, name: str, arrays: Arrays) -> Arrays:
        """Under the name that it has in another cache's `held`."""
        self._used.add(name)
        arrays = {part: values.copy(order="C") for part, values in arrays.items()}
        if self.folder is None:
            self.held[name] = arrays
            return arrays
        with suppress(OSError):  # A full disk must not pass for a model that failed.
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = self.folder / f"{name}.{os.getpid()}.draft"
            draft.write_bytes(save(arrays))
            draft.replace(self.folder / name)
        return arrays

    def prune(self, now: datetime) -> None:
        """Mark what this process used, and delete what nothing has used for a while."""
        for path in self.folder.glob("*") if self.folder else ():
            with suppress(FileNotFoundError):  # A backtest may be writing here too.
                if path.name in self._used:
                    os.utime(path, (now.timestamp(),) * 2)
                elif path.stat().st_mtime < (now - UNUSED_FOR).timestamp():
                    path.unlink()


def _name(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32] + ".safetensors"
