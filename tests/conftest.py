import os

import pytest
from click.testing import CliRunner
from hypothesis import settings

from forecaster.cli import main
from tests.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = CliRunner().invoke(main, ["demo", str(folder), "--sites", "4", "--days", "70"])
    assert result.exit_code == 0, result.output
    (run,) = (folder / "output").iterdir()
    assert result.stdout == f"{run / 'reports' / 'index.html'}\n"
    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every program that a test needs, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") and "GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report
