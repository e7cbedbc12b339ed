"""Kill the run at seeded moments, and fill its disk; each time, check that the next run recovers.

Run it from the repository's root, as `python -m benchmarks.faults`. As root it mounts a small
disk to fill; otherwise it leaves that part out.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from tests.faults import Trial
from tests.mail_server import mail_server
from tests.project import Project


def try_everything(folder, kills, fills):
    random, trial = np.random.default_rng(0), Trial(Project(folder))
    with mail_server(trial.project, readers='[{ to = "all@example.org" }]') as inbox:
        trial.learn(inbox)
        killed = repeats = 0
        for moment in random.random(kills):
            trial.reset(inbox)
            killed += trial.run(kill_after=moment * trial.seconds) < 0
            repeats += trial.check_recovery(inbox)
        print(f"{kills} kills, {killed} before the run's end: all recovered; {repeats} repeats")

        failed = told = 0
        for room in np.geomspace(4096, 3e6, fills):
            trial.reset(inbox)
            disk = os.statvfs(folder)
            (folder / "filler").write_bytes(bytes(disk.f_bavail * disk.f_frsize - int(room)))
            failed += trial.run() != 0
            told += bool(inbox.alerts)
            (folder / "filler").unlink()
            trial.check_recovery(inbox)
        print(f"{fills} full disks, {failed} failed runs: all recovered; {told} alerts")


@click.command(help=__doc__)
@click.option("--kills", default=50)
def main(kills):
    with TemporaryDirectory() as scratch:
        if os.geteuid():
            return try_everything(Path(scratch), kills, 0)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", scratch], check=True)
        try:
            return try_everything(Path(scratch), kills, 12)
        finally:
            subprocess.run(["umount", scratch], check=True)


if __name__ == "__main__":
    main()
