"""The samples set against their data, as numbers, from the result alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from plomdist.analysis.quality.agreement import residual_table
from plomdist.analysis.quality.excerpt import Excerpt
from plomdist.analysis.quality.rules import Rule, broken_orders, broken_signs, broken_sums
from plomdist.analysis.quality.separation import Separation, separation
from plomdist.analysis.quality.statistics import PIECES, SAME_ROW, distinct_labels, nearest, r_hat
from plomdist.arrays import Array
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd

_MOST_DISTANCES = 2000
_FEWEST_HELD_OUT = 30
_MOST_CHAIN_NUMBERS = 1 << 22


class Span(NamedTuple):
    """A figure over the columns that vary."""

    least: float
    median: float
    most: float


class FailedShares(NamedTuple):
    """How often runs and samples fail."""

    data: float
    learned: float
    error: float  # the standard error of their difference


def _span(values: "pd.Series") -> Span | None:
    return Span(*values.quantile([0, 0.5, 1]).tolist()) if values.count() else None


@dataclass(repr=False, eq=False)
class Figures:
    """What the verdict rests on. A figure that does not apply, or that has too few rows to go by, is None."""

    n_samples: int
    n_training_rows: int
    n_distinct_rows: int
    n_columns: int
    n_components: int
    balanced: bool
    diagnostics: Diagnostics
    columns: "pd.DataFrame"  # those examined, by index
    correlations: "pd.DataFrame"
    residuals: "pd.DataFrame"  # of the outputs that could be checked, by index
    broken_rules: dict[str, list[Rule]]  # "sign", "order" and "sum"; a rule's columns are places in `columns`
    separation: Separation | None
    failed_shares: FailedShares | None
    distances: Array  # from some samples to their nearest training rows
    spacings: Array  # from some training rows to their nearest others
    distinct_share: float | None  # of the samples; None if every column is discrete
    copy_share: float | None  # None unless every column is discrete
    own_row_share: float | None  # this and R-hat are of the papers' chains
    effective_sample_size: float
    r_hat: float | None
    r_hat_limit: float | None

    @classmethod
    def of(cls, learned: Samples) -> Self:
        """Measure a result, as `learned.quality` does. The law is fitted again up to four times."""
        excerpt, failed_shares = Excerpt(learned), _failed_shares(learned.without_suggested)
        learned, data, samples = excerpt.learned, excerpt.scaled_data, excerpt.scaled_samples
        model, columns, n_distinct = learned.model, excerpt.column_table(), int(distinct_labels(data).max()) + 1
        some = spread_rows(len(samples), _MOST_DISTANCES)
        distances, matches = nearest(samples[some], data)
        all_discrete = columns["discrete"].iloc[excerpt.varying].all()
        testable, has_chains = _can_hold_out(model.pca_variances_, n_distinct), learned.diagnostics.thinning > 0
        mixed, mixed_limit = _r_hat(learned) if has_chains else (None, None)
        correlation = float(np.clip(learned.diagnostics.successive_correlation, 0, 0.999)) * has_chains
        return cls(
            n_samples=len(learned),
            n_training_rows=len(data),
            n_distinct_rows=n_distinct,
            n_columns=learned.shape[1],
            n_components=model.n_components_,
            balanced=model.fitted.recipe.paper.balance,
            diagnostics=learned.diagnostics,
            columns=columns,
            correlations=excerpt.correlation_table(),
            residuals=residual_table(excerpt),
            broken_rules=_broken_rules(excerpt, columns["negative"].to_numpy()),
            separation=_separation(excerpt) if testable else None,
            failed_shares=failed_shares,
            distances=distances,
            spacings=nearest(data[spread_rows(len(data), _MOST_DISTANCES)], data, distinct=True)[0],
            distinct_share=None if all_discrete else float(distinct_labels(samples).max() + 1) / len(samples),
            copy_share=float((distances < SAME_ROW).mean()) if all_discrete else None,
            own_row_share=float((matches == excerpt.rows[some] % len(data)).mean()) if has_chains else None,
            effective_sample_size=len(learned) * (1 - correlation) / (1 + correlation),
            r_hat=mixed,
            r_hat_limit=mixed_limit,
        )

    @property
    def std_ratio(self) -> Span | None:
        """A column's learned standard deviation over the data's."""
        return _span(self.columns["std_ratio"])

    @property
    def quantile_gap(self) -> Span | None:
        """The greatest gap between a column's distribution functions in the samples and in the data."""
        return _span(self.columns["quantile_gap"])

    @property
    def correlation_gap(self) -> Span | None:
        """How far a pair of columns' learned correlation is from the data's."""
        return _span(abs(self.correlations["learned"] - self.correlations["data"]))

    @property
    def outside_share(self) -> float | None:
        """The share of a column's samples that are beyond the data's range, averaged over the columns."""
        return float(self.columns["outside"].mean()) if self.columns["outside"].count() else None

    @property
    def nearest_distance(self) -> float:
        """The median distance from a sample to the nearest training row."""
        return float(np.median(self.distances))

    @property
    def training_spacing(self) -> float:
        """The median distance from a training row to the nearest different one."""
        return float(np.median(self.spacings))

    @property
    def concentration(self) -> float:
        """d², as in the diagnostics."""
        return self.diagnostics.concentration

    @property
    def targets(self) -> "pd.DataFrame":
        """Every target beside what the delivered samples achieve."""
        return self.diagnostics.targets


def _broken_rules(excerpt: Excerpt, negative: Array) -> dict[str, list[Rule]]:
    joint = excerpt.joint
    rules = {"sign": broken_signs(excerpt.data, negative)}
    for topic, find in (("order", broken_orders), ("sum", broken_sums)):
        found = find(excerpt.data[:, joint], excerpt.samples[:, joint])
        rules[topic] = [rule._replace(columns=tuple(joint[list(rule.columns)].tolist())) for rule in found]
    return rules


def _can_hold_out(variances: Array, n_rows: int) -> bool:
    """Where most rows bring a direction of their own, a held-out row is unlike any sample of any law."""
    needed = np.searchsorted(np.cumsum(variances), 0.9 * variances.sum()) + 1
    return bool(n_rows >= max(_FEWEST_HELD_OUT, 3 * needed))


def _separation(excerpt: Excerpt) -> Separation | None:
    """None if the law cannot be fitted to the rows that a fold leaves."""
    fit, expand = excerpt.learned.model.fitted, excerpt.learned.expander(excerpt.indices[excerpt.joint])

    def draw(kept: Array, count: int) -> Array:
        with open_engine() as pool:
            generator = replace(fit.recipe, diffusion=None).fit(fit.coordinates[kept], pool)
        rows, possible = generator.rows(generator.law.germs([0], 2 * count))
        rows = rows if possible is None else rows[np.argsort(~possible, kind="stable")]
        return excerpt.scale(expand(rows[:count]))

    try:
        return separation(excerpt.scaled_data, draw)
    except PlomError:
        return None


def _r_hat(learned: Samples) -> tuple[float, float] | tuple[None, None]:
    """Of the first matrices, with its limit."""
    model = learned.model
    most = max(_MOST_CHAIN_NUMBERS // model.fitted.coordinates.size, 2 * PIECES)
    count = min(len(learned) // model.n_rows_, most)
    if count < 2 * PIECES:
        return None, None
    latent = model.fitted.whitening.apply(learned.coordinates[: count * model.n_rows_])
    value, by_chance = r_hat(latent.reshape(count, -1), model.n_basis_ * latent.shape[1])
    return value, max(1.1, by_chance)


def _failed_shares(learned: Samples) -> FailedShares | None:
    model = learned.model
    if not model.columns.failure:
        return None
    weights = np.ones(model.n_rows_) if model.weights_ is None else model.weights_
    share = float(model.training_summary(model.columns.failure.flag)[0, 0])
    variance = share * (1 - share) * ((weights @ weights) / weights.sum() ** 2 + 1 / len(learned))
    return FailedShares(share, 1 - len(learned.survivors) / len(learned), float(variance**0.5))
