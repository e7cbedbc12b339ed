import signal

import numpy as np
import pytest

from tests.faults import Trial
from tests.mail_server import mail_server
from tests.project import Project


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    trial = Trial(Project(tmp_path_factory.mktemp("faults")))
    with mail_server(trial.project, readers='[{ to = "all@example.org" }]') as inbox:
        trial.learn(inbox)
        yield trial, inbox


@pytest.mark.parametrize("moment", (np.arange(5) + np.random.default_rng(0).random(5)) / 5)
def test_after_sigkill_the_next_run_gives_the_same_tables_and_all_the_mail(trial, moment):
    trial, inbox = trial
    trial.reset(inbox)
    code = trial.run(kill_after=moment * trial.seconds)
    assert code == -signal.SIGKILL or moment > 0.4  # A later one may find the run finished.
    trial.check_recovery(inbox)


@pytest.mark.parametrize("room", [1, 200_000])
def test_when_writes_fail_the_operator_is_told_and_the_next_run_recovers(trial, room):
    trial, inbox = trial
    trial.reset(inbox)
    assert [trial.run(file_limit=room) for _ in range(2)] == [1, 1]
    assert len(inbox.alerts) == 1
    trial.check_recovery(inbox)
