"""The result of an SQL query as a table."""

from datetime import date

import polars as pl

from forecaster.errors import InputError, RunError
from forecaster.ingest import limits
from forecaster.ingest.table import Table, from_typed
from forecaster.secrets import secret
from forecaster.settings.sources import Source

_BATCH_ROWS = 100_000


def fetch(source: Source, since: date) -> Table:
    """Run the source's query with `:since` bound. Nothing is committed, and the URL never shown."""
    name = f"The query of source {source.name!r}"
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(f"{name} needs the sql extra: pip install '.[sql]'.") from None
    if not (url := secret(source.url_variable)):
        raise InputError(f"{name} needs the database's SQLAlchemy URL in {source.url_variable}.")
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        raise InputError(f"{name} needs the database driver {error.name}. Install it.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{source.url_variable} is not a URL that SQLAlchemy knows.") from None
    try:
        connection = engine.connect()
    except sqlalchemy.exc.DBAPIError as error:
        raise RunError(f"{name} could not reach its database: {error.orig}") from None

    query = sqlalchemy.text(str(source.query))
    if "since" in query.compile().params:
        query = query.bindparams(sqlalchemy.bindparam("since", since, type_=sqlalchemy.Date))
    parts: list[pl.DataFrame] = []
    with connection:
        try:
            result = connection.execution_options(stream_results=True).execute(query)
            headers = list(result.keys())
            for batch in result.partitions(_BATCH_ROWS):
                limits.check_grid(_BATCH_ROWS * len(parts) + len(batch), len(headers), name)
                columns = zip(headers, zip(*batch, strict=True), strict=True)
                parts.append(
                    pl.DataFrame([pl.Series(h, cells, strict=False) for h, cells in columns])
                )
        except sqlalchemy.exc.DataError:  # Its text quotes a value, which could identify a patient.
            raise InputError(f"{name} met a value of the wrong type. Try it by hand.") from None
        except (sqlalchemy.exc.SQLAlchemyError, pl.exceptions.DuplicateError) as error:
            reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
            raise InputError(f"{name} failed: {reason}. Correct `query` in the settings.") from None
    return from_typed(
        pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=headers), name
    )
