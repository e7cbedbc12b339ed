"""What each report's email says, kept in the run's folder so that it can be sent at any time."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from forecaster.errors import InputError
from forecaster.settings.delivery import Mail

CHART_ID = "chart@forecaster"
OPERATIONS = "operations"
_FILE = "letters.json"


@dataclass(frozen=True)
class Letter:
    """`names` are what a subscription may call its report, and `chart` is SVG or empty."""

    slug: str
    title: str
    names: list[str]
    subject: str
    text: str
    html: str
    chart: str

    def readers(self, mail: Mail) -> list[str]:
        return list(
            dict.fromkeys(
                subscription.to
                for subscription in mail.subscriptions
                if (
                    self.slug != OPERATIONS
                    if subscription.places is None
                    else any(plain_name(name) in self.names for name in subscription.places)
                )
            )
        )


def plain_name(name: str) -> str:
    """The form in which two spellings of a place in a subscription are equal."""
    return re.sub(" ?/ ?", "/", " ".join(name.split())).lower()


def write_letters(letters: list[Letter], folder: Path) -> None:
    (folder / _FILE).write_text(json.dumps([asdict(letter) for letter in letters]))


def read_letters(folder: Path) -> list[Letter]:
    if not (folder / _FILE).exists():
        raise InputError(f"There is no finished run in {folder}. Run it first, or give its --date.")
    return [Letter(**letter) for letter in json.loads((folder / _FILE).read_text())]
