"""The part of a result that the checks examine. It does not grow with the result's width or length."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.analysis.quality.statistics import CommonScale, correlations, evenly, quantile_gaps, spread_errors
from plomdist.arrays import Array, slices
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import spread_rows
from plomdist.reduction.expansion import rebuild
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd

_MOST_COLUMNS = 1000
_MOST_BLOCKS = 6  # of the basis, which is read a whole block at a time
_MOST_JOINT = 100
_MOST_SAMPLES = 10_000
_MOST_NUMBERS = 1 << 22  # of the samples
_MOST_EXPANDED = 50_000_000  # numbers, for the means and spreads of all samples
_ROUNDING = 1e-9  # of a column's range
_MOST_SPREAD_ERROR = 0.35  # that heavy-tailed samples can excuse, in the logarithm of a spread


class Excerpt:
    """Some columns, `indices`, of the training rows and of some samples, in the user's units.

    Failed runs are left out of both, and weighted rows are resampled, so that `data` and `samples` should look alike.
    """

    def __init__(self, learned: Samples) -> None:
        self.whole, self.learned = learned, learned.comparable
        if not len(self.learned):
            raise PlomError(f"All {len(learned):,} samples fail, so there are no outputs to check. Ask for more.")
        model, constrained = self.learned.model, learned.diagnostics.constrained_columns
        self.indices = _examined_columns(learned, [model.inputs_, constrained, model.basis.scalars])
        self.names = np.array(model.columns.labels(self.indices), object)
        self.is_input, self.is_constrained = np.isin(self.indices, model.inputs_), np.isin(self.indices, constrained)
        # The first samples are the cheapest to read. The papers' law stands for its data only in whole matrices.
        first = min(len(self.learned), -(-_MOST_SAMPLES // model.n_rows_) * model.n_rows_)
        self.rows = spread_rows(first, _MOST_NUMBERS // len(self.indices))
        self.data, self.samples = model.training_rows(self.indices), self.learned.to_numpy(self.indices, self.rows)
        # Places among `indices`: of the columns that vary in the data, and of those whose joint law is examined.
        self.varying = varying = np.flatnonzero(np.ptp(self.data, axis=0) > 1e-12 * abs(self.data).max(axis=0))
        self.joint = _filled(
            _MOST_JOINT, varying[self.is_input[varying]], varying[self.is_constrained[varying]], varying
        )
        self.scale = CommonScale(self.data[:, self.joint])
        self.scaled_data, self.scaled_samples = (self.scale(rows[:, self.joint]) for rows in (self.data, self.samples))

    def column_table(self) -> "pd.DataFrame":
        """`Quality.columns`."""
        import pandas as pd

        learned, indices, varying, samples = self.learned, self.indices, self.varying, self.samples
        data_mean, data_std, low, high = self.whole.without_suggested.survivors.model.training_summary(indices).T
        varies, span = np.where((high > low) & (data_std > 0), 1, np.nan), high - low
        unit, slack = data_std * varies, _ROUNDING * span
        if len(learned) * len(indices) <= _MOST_EXPANDED:
            mean, std = learned.mean(indices), learned.std(indices)
        else:
            scores = (samples - data_mean) / np.where(span > 0, span, 1)
            mean, std = samples.mean(axis=0), scores.std(axis=0, ddof=1) * span
        gaps, errors = np.full((2, len(indices)), np.nan)
        gaps[varying] = quantile_gaps(self.data[:, varying], samples[:, varying], slack[varying])
        # Few rows understate a heavy tail, and with it the error of their spread. The samples show more of it.
        from_samples = spread_errors(samples[:, varying]) * (len(samples) / len(self.data)) ** 0.5
        errors[varying] = np.maximum(spread_errors(self.data[:, varying]), from_samples.clip(max=_MOST_SPREAD_ERROR))
        figures = {
            "name": self.names,
            "input": self.is_input,
            "constrained": self.is_constrained,
            "discrete": np.isin(indices, learned.shaping.discrete),
            "data_mean": data_mean,
            "mean": mean,
            "data_std": data_std,
            "std": std,
            "shift": (mean - data_mean) / unit,
            "std_ratio": std / unit if len(learned) > 1 else np.nan,
            "std_error": errors,
            "std_kept": self._spread_kept(),
            "quantile_gap": gaps,
            "outside": ((samples < low - slack) | (samples > high + slack)).mean(axis=0) * varies,
            "negative": np.where(low >= 0, (samples < 0).mean(axis=0) * varies, np.nan),
        }
        return pd.DataFrame(figures, pd.Index(indices, name="column"))

    def correlation_table(self) -> "pd.DataFrame":
        """`Quality.correlations`: a row for each pair of the joint columns."""
        import pandas as pd
        from scipy.stats import rankdata

        joint = self.joint[: None if len(self.samples) > 2 else 0]
        pairs = np.triu_indices(len(joint), 1)
        table = {"first": self.names[joint][pairs[0]], "second": self.names[joint][pairs[1]]}
        for source, rows in (("data", self.data[:, joint]), ("learned", self.samples[:, joint])):
            table[source] = correlations(rows)[pairs]
            table[f"{source}_of_ranks"] = correlations(rankdata(rows, axis=0))[pairs]
        return pd.DataFrame(table)

    def _spread_kept(self) -> Array:
        """Each column's standard deviation in all the rows rebuilt from the basis, over that in the rows read."""
        fit = self.whole.model.fitted
        mean, std, low, high = fit.basis.summary[self.indices].T
        rebuilt = rebuild(fit.coordinates, fit.basis.take(self.indices), fit.shaping, self.indices)
        return ((rebuilt - mean) / np.where(high > low, std, np.nan)).std(axis=0, ddof=1)


def _examined_columns(learned: Samples, kinds: list[Array]) -> Array:
    """All columns; or some of each kind and some others that vary, each from a few blocks of the basis."""
    width, basis = learned.shape[1], learned.model.basis
    if width <= _MOST_COLUMNS:
        return np.arange(width)

    def varying(block: slice) -> Array:
        indices = np.arange(block.start, block.stop)
        return indices[np.ptp(basis.summary[indices][:, 2:], axis=1) > 0]

    named = [
        np.concatenate([kind[group] for group in _few(basis.groups(kind))]) if len(kind) else kind for kind in kinds
    ]
    blocks = _few([block for block in slices(width, basis.block) if len(varying(block))])
    return _filled(_MOST_COLUMNS, *named, np.concatenate([varying(block) for block in blocks]))


def _few(blocks: list[Any]) -> list[Any]:
    return [blocks[place] for place in evenly(len(blocks), _MOST_BLOCKS)]


def _filled(count: int, *kinds: Array) -> Array:
    """Up to `count` values, in order. Each kind takes up to half of the room left, and the last takes all of it."""
    chosen = np.zeros(0, np.int64)
    for place, kind in enumerate(kinds, 1):
        new, room = np.setdiff1d(kind, chosen), count - len(chosen)
        chosen = np.union1d(chosen, new[evenly(len(new), room if place == len(kinds) else room // 2)])
    return chosen
