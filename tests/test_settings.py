import re
import subprocess
import sys
from pathlib import Path

import pytest

from forecaster import settings
from forecaster.settings.section import Section
from forecaster.settings.staffing import Staffing
from tests.project import daily_csv

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("# days = 28", "dayz = 28", "forecast: 'dayz' is not a setting. Did you mean 'days'?"),
        ("# days = 28", "days = 500", "forecast.days: Input should be less than or equal to 84"),
        ("Europe/London", "Europe/Londn", "Did you mean 'Europe/London'?"),
        ('kind = "daily"', 'kind = "visits"', "sources #1: a source of visits has no `count`"),
        ('columns.site = "site"', "", "does not give 'site'"),
        ("# fixed_posts = 2", 'shifts = [{name = "a", start = 7.5, end = 19}]', '"07:30"'),
        ("# fixed_posts = 2", "seen_percent = 50", "not for a role that follows occupancy"),
        ("[reports]", "[staffing.sites.A]\npercentil = 9", "Did you mean 'percentile'"),
        ("# sender = ", 'sender = "a@b.org\\nBcc: c@d.org" #', "not one plain address"),
        ("[forecast]", "[forecast", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(project, old, new, says):
    project.init(daily_csv())
    project.edit(old, new)
    message = project.cli("check", code=2).stderr
    assert "forecaster.toml" in message and says in message


def test_every_commented_example_is_a_valid_setting(project):
    project.init(daily_csv())
    text = re.sub(r"^# (?=\w+ = |\[\[)", "", project.config.read_text(), flags=re.M)
    found = settings.parse(text, project.config)
    assert found.staffing.roster == project.folder / "roster.csv"
    assert found.events and found.mail.subscriptions


def test_the_deployment_example_loads():
    assert settings.load(ROOT / "deploy/forecaster.toml").store == Path("/var/lib/forecaster/store")


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    names = {
        name for section in (*Section.__subclasses__(), Staffing) for name in section.model_fields
    }
    assert {name for name in names if not re.search(rf"[`\[.]{name}[`\]]", page)} == set()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "forecaster", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert not re.search(r"\b(torch|sklearn|matplotlib|polars)\b", imports)
