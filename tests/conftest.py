import os

import pytest
from hypothesis import settings

from tests.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every program that a test needs, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") and "GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report
