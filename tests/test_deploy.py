import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = Path(__file__).parent.parent / "systemd"
needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd is not installed"
)


@needs_systemd
def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS.iterdir():
        text = unit.read_text().replace(
            "/opt/forecaster/current/bin", str(Path(sys.executable).parent)
        )
        (tmp_path / unit.name).write_text(text)
    command = ["systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@needs_systemd
@pytest.mark.parametrize("name", ["forecaster.service", "forecaster-once.service"])
def test_a_services_exposure_is_at_most_two_and_a_half(name):
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=25", UNITS / name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_both_services_have_the_same_user_secrets_and_sandbox():
    always, once = (
        (UNITS / name).read_text().partition("User=")[2].partition("[Install]")[0].strip()
        for name in ("forecaster.service", "forecaster-once.service")
    )
    assert always == once != ""
