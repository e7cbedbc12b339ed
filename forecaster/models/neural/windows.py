"""Every place's days as tensors on one device, and the batches of windows cut from them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

PAST_DAYS = 42
# Weekday, month, and whether the day or the one before is a holiday.
CALENDAR_SIZES = (7, 12, 4)
# What a window adds to the panel's covariates: three observed features, and two known ahead.
OWN_OBSERVED, OWN_KNOWN = 3, 2
SHOCK_UNITS = 1.0


@dataclass(frozen=True)
class Windows:
    """A batch. Axis 1 is the places, depth by depth; times are the past days, then the horizon.

    The network forecasts the difference from `baseline`, in `unit`s; both are in log counts.
    """

    baseline: Tensor
    unit: Tensor
    observed: Tensor
    known: Tensor
    calendar: Tensor
    target: Tensor
    weight: Tensor

    def counts(self, forecast: Tensor) -> Tensor:
        return torch.expm1(self.baseline + self.unit * forecast)


@dataclass(frozen=True)
class Panel:
    """The days run on through the horizon, with zero weight.

    `logs`, `effects` (the calendar's, to be taken out of the logs) and `weight` are (places, days);
    `observed` and `known` covariates have a third axis; `calendar` is (days, 3). `centre` and
    `unit` scale each place's logs; with no centre, each window has its own mean. `ancestors`
    (depths, places) is each place's ancestor at each depth.
    """

    logs: Tensor
    effects: Tensor
    weight: Tensor
    observed: Tensor
    known: Tensor
    calendar: Tensor
    centre: Tensor | None
    unit: Tensor
    ancestors: Tensor
    depths: tuple[slice, ...]

    def windows(self, issues: Tensor, horizon: int, level: Tensor | None, end: int) -> Windows:
        """The windows whose first forecast days are `issues`. Days from `end` on have no weight.

        `level` (issues, places, horizon) is a forecast of the adjusted logs, to be corrected.
        """
        steps = torch.arange(-PAST_DAYS, horizon, device=issues.device)
        days = issues[:, None] + steps
        parts = (self.logs, self.effects, self.weight, self.observed, self.known)
        logs, effects, weight, observed, known = (part[:, days].transpose(0, 1) for part in parts)
        weight = weight * (days < end)[:, None]
        adjusted = (logs - effects)[..., :PAST_DAYS]
        mean = adjusted.mean(dim=-1, keepdim=True)
        centre = mean if self.centre is None else self.centre.expand_as(mean)
        level = centre.expand(-1, -1, horizon) if level is None else level
        baseline = level + effects[..., PAST_DAYS:]

        past = (adjusted - centre) / self.unit
        size = (mean / 5 - 1).expand_as(past)
        same_weekday = torch.unflatten(past, -1, (-1, 7)).mean(dim=-2)[..., steps % 7]
        course = functional.pad(level - centre, (PAST_DAYS, 0)) / self.unit
        own = torch.stack([past, weight[..., :PAST_DAYS], size], dim=-1)
        target = (logs[..., PAST_DAYS:] - baseline) / self.unit
        counted = weight[..., PAST_DAYS:] * weight[..., :PAST_DAYS].mean(dim=-1, keepdim=True)
        if self.centre is None:
            # A shock the size of a pandemic would outweigh all the ordinary windows.
            shock = (target * counted).mean(dim=-1, keepdim=True).abs() + course.abs().mean(
                dim=-1, keepdim=True
            )
            counted = counted / (1 + (shock / SHOCK_UNITS) ** 4)
        return Windows(
            baseline=baseline,
            unit=self.unit,
            observed=torch.cat([own, observed[:, :, :PAST_DAYS]], dim=-1),
            known=torch.cat([torch.stack([same_weekday, course], dim=-1), known], dim=-1),
            calendar=self.calendar[days],
            target=target,
            weight=counted,
        )
