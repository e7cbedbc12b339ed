"""Everything that a run reads, checked as a whole before any of it is stored."""

from dataclasses import dataclass
from datetime import date

from forecaster.core.record import Record
from forecaster.errors import InputError, Problems
from forecaster.ingest.assemble import assemble
from forecaster.ingest.sources import FileReport, layout, read_sources
from forecaster.progress import log
from forecaster.reporting.places import check_subscriptions
from forecaster.settings import Settings
from forecaster.staffing.nurses import check_ratios
from forecaster.staffing.roster import Roster, read_roster
from forecaster.store.ledger import Store, Update


@dataclass(frozen=True)
class Inputs:
    record: Record
    roster: Roster
    files: list[FileReport]
    updates: list[Update]


def load(settings: Settings, today: date, reread: bool = False) -> Inputs:
    """The stored data with any new files merged in. Changes nothing."""
    intake = read_sources(settings, Store(settings.store), today, reread)
    record = assemble(intake.tables, settings)
    problems = Problems()
    with problems.noted():
        roster = read_roster(settings, record.hierarchy)
    with problems.noted():
        check_ratios(settings.staffing, record.hierarchy)
    with problems.noted():
        check_subscriptions(settings, record.hierarchy)
    problems.raise_any()
    return Inputs(record, roster, intake.reports, intake.updates)


def commit(inputs: Inputs, store: Store) -> None:
    store.commit(inputs.updates)
    for report in inputs.files:
        log.info("%s", report)


def stored_record(settings: Settings) -> Record:
    store = Store(settings.store)
    tables = {}
    for source in settings.sources:
        if (table := store.table(layout(source, settings))) is None:
            raise InputError(f"Nothing is stored for {source.name!r} yet. Run `forecaster ingest`.")
        tables[source.name] = table
    return assemble(tables, settings)
