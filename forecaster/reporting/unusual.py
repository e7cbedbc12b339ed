"""Days that are far from normal for their weekday, and why."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.staffing.outlook import Outlook
from forecaster.templating import day

# An unusual day is this far from normal, as a share and in standard deviations of count noise.
# It is the mean that is judged, so chance alone marks no day. The share is printed as 10%.
SHARE, DEVIATIONS = 0.095, 1.0
# Under this many arrivals a day a place is empty, and a share of that is only rounding error.
LEAST_NORMAL = 0.01
MOST_LINES = 6
_REASONS = {
    "holiday": "the holiday pattern",
    "events": "a planned event",
    "season": "the time of year",
    "recent_trend": "the trend of recent weeks",
    "adjustment": "a closure or adjustment",
    "arrived": "arrivals so far today",
}


@dataclass(frozen=True)
class Unusual:
    """(nodes, days). `normal` is an ordinary such weekday; `sign` is 1 for busy, -1 for quiet."""

    outlook: Outlook
    normal: Floats
    change: Floats
    sign: Ints
    parts: dict[str, Floats]

    @classmethod
    def of(cls, outlook: Outlook) -> "Unusual":
        tree = outlook.history.hierarchy
        history, days = outlook.history, slice(0, outlook.days)
        opens = ~history.plans.days_off(tree, history.days_ahead(outlook.days))[tree.site_of]
        parts = {n: tree.sum_up(v[:, days] * opens) for n, v in outlook.explanation.items()}
        normal = parts.pop("normal") + parts.pop("weekday")
        gap = np.sum(list(parts.values()), axis=0)
        far = np.abs(gap) >= np.maximum(SHARE * normal, DEVIATIONS * np.sqrt(normal + 1))
        change = ratio(gap, normal * (normal >= LEAST_NORMAL))
        return cls(outlook, normal, change, (np.sign(gap) * far).astype(int), parts)

    def lines(self, node: int) -> list[str]:
        """One for each run of days with the same main reason."""
        days = self.outlook.history.calendar_of(node).days(
            self.outlook.history.issue, self.outlook.days
        )
        dates, found = days.dates.tolist(), []
        for (sign, reason), run in groupby(range(len(days)), lambda d: self._reason(node, d)):
            if sign:
                span = list(run)
                when = " to ".join(day(dates[d]) for d in dict.fromkeys((span[0], span[-1])))
                change = self.change[node, span].mean()
                named = list(dict.fromkeys(filter(None, days.holiday[span])))
                why = " and ".join(named) if reason == "holiday" and named else _REASONS.get(reason)
                way = "above" if sign > 0 else "below"
                because = f", mainly from {why}" if why else ", with no one cause"
                average = " on average" * (np.ptp(self.change[node, span]) > 0.01).item()
                found.append(f"{when}: {abs(change):.0%} {way} normal{average}{because}.")
        more = len(found) - MOST_LINES
        return found[:MOST_LINES] + [f"And {more} more: see explanation.csv."] * (more > 0)

    def _reason(self, node: int, on: int) -> tuple[int, str]:
        sign = int(self.sign[node, on])
        return sign, max(self.parts, key=lambda name: sign * self.parts[name][node, on])
