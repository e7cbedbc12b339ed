"""Ridge regression on the paper's features, with one fit for each band of leads."""

from itertools import pairwise

import numpy as np
from sklearn import linear_model

from forecaster.core.arrays import Floats
from forecaster.models.hourly.features import features
from forecaster.models.hourly.learner import Learner, asymmetric, two_phases
from forecaster.models.hourly.panel import LEADS, Examples, Panel
from forecaster.models.protocol import Context, State
from forecaster.settings.models import Hourly

BANDS = np.array([1, 2, 4, 13, 49, LEADS + 1])
MAX_ROWS = 20_000
# Per unit of the rows' total weight.
ALPHAS = 10.0 ** np.arange(-4, 2.1, 0.5)


class Ridge(Learner):
    """Its state's `importance` is how much each feature moves the next hour's forecast."""

    @classmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State:
        random = np.random.default_rng(context.seed_for(panel.history))
        hours = panel.period()
        cells = len(panel.nodes) * len(hours)
        bands, importance = [], []
        for first, end in pairwise(BANDS):
            # No outcome is in two rows, or the fit would think that it knew more than it does.
            node, hour = np.divmod(random.choice(cells, min(cells, MAX_ROWS), False), len(hours))
            lead = random.integers(first, end, len(node))
            examples = Examples(panel.nodes[node], hours.start + hour - lead + 1, lead)
            examples = examples[examples.issue >= hours.start]
            held_out = examples.hour >= two_phases(hours)[1].start
            x = features(panel, examples, context.hourly)
            y, weight = panel.outcomes(examples)
            fit = _fit(x, y, weight, held_out, context.hourly)
            if top := context.hourly.ridge.top_features:
                x[:, np.argsort(-np.abs(fit[1:]) * x.std(axis=0))[top:]] = 0
                fit = _fit(x, y, weight, held_out, context.hourly)
            bands.append(fit)
            importance.append(np.abs(fit[1:]) * x.std(axis=0))
        return {"bands": np.array(bands), "importance": importance[0]}

    def changes(self, panel: Panel) -> Floats:
        return panel.at_every_lead(lambda examples: self._changes(panel, examples))

    def _changes(self, panel: Panel, examples: Examples) -> Floats:
        fits = self.learned["bands"][np.searchsorted(BANDS, examples.lead, "right") - 1]
        return np.asarray(
            fits[:, 0] + (features(panel, examples, self.context.hourly) * fits[:, 1:]).sum(1)
        )


def _fit(x: Floats, y: Floats, weight: Floats, held_out: np.ndarray, options: Hourly) -> Floats:
    """The intercept and coefficients, at the alpha with the least asymmetric loss when held out."""
    weight, penalty = weight + 1e-9, options.penalty
    alphas = np.repeat(options.ridge.alpha, 2) if options.ridge.alpha else ALPHAS
    early = ~held_out
    trials = linear_model.Ridge(alphas * weight[early].sum())
    trials.fit(x[early], y[early, None].repeat(len(alphas), axis=1), weight[early])
    misses = y[held_out, None] - trials.predict(x[held_out])
    losses = weight[held_out] @ (asymmetric(misses, penalty) * misses**2)
    model = linear_model.Ridge(trials.alpha[losses.argmin()]).fit(x, y, weight)
    for _ in range(0 if penalty == 1 else 3):  # Reweighting converges on the asymmetric optimum.
        model.fit(x, y, weight * asymmetric(y - model.predict(x), penalty))
    return np.append(model.intercept_, model.coef_)
