"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sqlite3
from typing import Any

import click

from forecaster import __version__
from forecaster.cli import data, evaluation, forecasts, operations
from forecaster.cli.options import config_option
from forecaster.errors import RunError
from forecaster.progress import show_logs


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has left.
        except (RunError, OSError, sqlite3.Error) as error:
            where = "The store's ledger.sqlite: " if isinstance(error, sqlite3.Error) else ""
            click.echo(f"Error: {where}{error}", err=True)
            ctx.exit(error.exit_code if isinstance(error, RunError) else 1)


@click.group(
    cls=_Commands,
    commands=[*data.COMMANDS, *forecasts.COMMANDS, *evaluation.COMMANDS, *operations.COMMANDS],
)
@click.version_option(__version__)
@config_option
def main() -> None:
    """Forecast emergency department arrivals and the staff that they need."""
    show_logs()
