"""Everything that a run reads, checked as a whole before any of it is stored."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from forecaster.core.hierarchy import fold
from forecaster.core.plans import Plans
from forecaster.core.record import Record
from forecaster.errors import Problems
from forecaster.ingest.assemble import assemble
from forecaster.ingest.plans import read_events, read_sites
from forecaster.ingest.roster import read_roster
from forecaster.ingest.series import Series, find_series
from forecaster.ingest.set_aside import FileReport
from forecaster.ingest.sources import Feed
from forecaster.models.registry import check_names
from forecaster.progress import log
from forecaster.reporting.places import check_places
from forecaster.settings import Settings
from forecaster.staffing.rules import Staff, rules_by_site
from forecaster.store.ledger import Store


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    store: Store
    feeds: list[Feed]
    series: Series
    plans: Plans
    staff: Staff

    @cached_property
    def record(self) -> Record:
        tables = {feed.source.name: feed.rows for feed in self.feeds}
        return assemble(tables, self.series, self.plans, self.settings)

    @property
    def files(self) -> list[FileReport]:
        """What was read just now."""
        return [report for feed in self.feeds for report in feed.reports]

    def commit(self) -> None:
        """Store what was read. The caller holds the store's lock."""
        self.store.commit([feed.update() for feed in self.feeds if feed.reads])

    def release_rows(self) -> None:
        """Once they are stored and in the `record`, as they take far more memory than it does."""
        for feed in self.feeds:
            feed.table = None

    def log_files(self) -> None:
        for report in self.files:
            log.info("%s", report)


def load(settings: Settings, today: date | None) -> Inputs:
    """The stored data with whatever is new by `today` merged in, or alone. Changes nothing."""
    store, problems = Store(settings.store), Problems()
    feeds = [Feed.stored(source, settings, store) for source in settings.sources]
    with problems.noted():
        check_names(settings.forecast.blend, "forecast.blend")
        check_names(settings.forecast.hour_blend, "forecast.hour_blend", "hour")
    with problems.noted():
        sites = read_sites(settings)
    for feed in feeds:
        with problems.noted():
            if today:
                feed.refresh(today)
    problems.raise_any()

    series = find_series([f.rows for f in feeds if f.source.kind != "covariates"], sites, settings)
    tree = series.tree
    facts = {site: sites[fold(site[-1])].facts for site in tree.sites if fold(site[-1]) in sites}
    for name in sites.keys() - {fold(site[-1]) for site in tree.sites}:
        log.warning(
            "%s: there is no data for this site, so the row is not used.", sites[name].where
        )
    with problems.noted():
        events = read_events(settings, tree)
    with problems.noted():
        rules = rules_by_site(settings, tree)
        staff = Staff(rules, read_roster(settings, tree, rules))
    with problems.noted():
        check_places(settings, tree)
    problems.raise_any()
    return Inputs(settings, store, feeds, series, Plans(events, facts), staff)
