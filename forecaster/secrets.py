"""Passwords and database URLs, which never live in the settings."""

import os
from pathlib import Path


def secret(name: str) -> str:
    """The environment's variable, else the systemd credential of that name, else nothing."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if name not in os.environ and folder and Path(folder, name).is_file():
        return read_secret(Path(folder, name))
    return os.environ.get(name, "")


def read_secret(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
