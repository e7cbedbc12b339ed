"""When a day's run starts, and until when it waits for data."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from forecaster.settings import Settings


def start_on(settings: Settings, day: date) -> datetime:
    """A time that the clocks repeat is its first pass, and one that they skip is an hour later."""
    return instant(settings, day, settings.schedule.at)


def deadline_on(settings: Settings, day: date) -> datetime:
    """Early enough for the run still to be that day's."""
    wait = timedelta(minutes=settings.schedule.wait_minutes)
    return min(start_on(settings, day) + wait, instant(settings, day, time(23)))


def instant(settings: Settings, day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, ZoneInfo(settings.timezone)).astimezone(UTC)
