"""Whether the samples' outputs follow from their inputs as those of held-out rows do."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plomdist.analysis.quality.excerpt import Excerpt
from plomdist.analysis.quality.statistics import distinct_labels, nearest
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import spread_rows
from plomdist.laws.regression.likelihood import choose_covariance
from plomdist.laws.regression.smoother import Smoother

if TYPE_CHECKING:
    import pandas as pd

_MOST_PREDICTORS = 16
_MOST_ROWS = 500
_FEWEST_ROWS = 20
_RANK = 200
_BANDS = 3
_TESTED_SAMPLES = 2000
_DETERMINED = 0.2  # a median residual, in standard deviations, that a constraint on the output cannot change much


class Residuals(NamedTuple):
    """For each output, the residuals from one regression on the inputs, in the output's standard deviations."""

    held_out: Array  # the median size, for training rows that were held out in turn
    learned: Array  # the same, for the samples
    bias: Array  # the samples' mean residual less the held-out rows', over the latter's rms, where it is clearest
    bias_error: Array  # its standard error


def residual_table(excerpt: Excerpt) -> "pd.DataFrame":
    """`Residuals` as a table, with a row for each output that could be checked.

    Constraints weigh a law by a function of the columns that they name, so given those and the inputs, the other
    columns keep their law. A constrained output is held only to inputs that all but determine it; where no inputs
    are known, the free columns stand for them.
    """
    import pandas as pd

    is_input, constrained = excerpt.is_input[excerpt.joint], excerpt.is_constrained[excerpt.joint]
    samples = excerpt.scaled_samples[spread_rows(len(excerpt.samples), _TESTED_SAMPLES)]
    given = is_input | constrained
    # Components of the given columns leave something out, on which the others may rightly have moved.
    all_given = given.sum() <= _MOST_PREDICTORS and excerpt.is_constrained.sum() == constrained.sum()
    tests = [(given, ~given, all_given), (is_input if is_input.any() else ~constrained, constrained & ~is_input, False)]
    parts = []
    for inputs, outputs, keeps_law in tests:
        if not inputs.any() or not outputs.any():
            continue
        if found := compare_residuals(excerpt.scaled_data, samples, np.flatnonzero(inputs), np.flatnonzero(outputs)):
            places = excerpt.joint[outputs]
            part = pd.DataFrame({"name": excerpt.names[places], **found._asdict()}, excerpt.indices[places])
            parts.append(
                part if keeps_law else part[part["held_out"] < _DETERMINED].assign(bias=np.nan, bias_error=np.nan)
            )
    table = pd.concat(parts).sort_index() if parts else pd.DataFrame(columns=["name", *Residuals._fields], dtype=float)
    return table.rename_axis("column")


def compare_residuals(data: Array, samples: Array, inputs: Array, outputs: Array) -> Residuals | None:
    """Of `data` (N, n) and `samples` (M, n), on the common scale. None if too few samples lie among the data's inputs.

    Each sample is matched to the training row with the nearest inputs, so that both sets of residuals come from
    the same region wherever constraints have moved the samples. Samples beyond the data are left out: there the
    regression is no judge.
    """
    data = data[np.unique(distinct_labels(data), return_index=True)[1]]
    data = data[spread_rows(len(data), _MOST_ROWS)]
    if len(data) < _FEWEST_ROWS:
        return None
    known, points = data[:, inputs], samples[:, inputs]
    if len(inputs) > _MOST_PREDICTORS:
        axes = np.linalg.svd(known, full_matrices=False)[2][:_MOST_PREDICTORS].T
        axes = axes / (known @ axes[:, 0]).std()
        known, points = known @ axes, points @ axes
    distances, matches = _match(points, known)
    among = distances <= np.quantile(nearest(known, known, distinct=True)[0], 0.9, method="lower")
    if among.sum() < _FEWEST_ROWS:
        return None

    values = data[:, outputs]
    smoother = Smoother(known, choose_covariance(known, values, _RANK), _RANK)
    surface = smoother.fit(smoother.summarise(values))
    held_out = np.divide(*smoother.residuals(surface, values))[matches[among]]
    fitted, matches = surface.mean(known), matches[among]
    learned = samples[among][:, outputs] - surface.mean(points[among])
    biases = [_worst_bias(*columns, matches) for columns in zip(learned.T, held_out.T, fitted.T, strict=True)]
    return Residuals(np.median(abs(held_out), axis=0), np.median(abs(learned), axis=0), *np.transpose(biases))


def _worst_bias(learned: Array, held_out: Array, fitted: Array, matches: Array) -> tuple[float, float]:
    """With its standard error, over bands of the fitted value: shifts of opposite signs would cancel in one mean."""
    bands = np.searchsorted(np.quantile(fitted, np.arange(1, _BANDS) / _BANDS), fitted)[matches]
    size = max(np.sqrt((held_out**2).mean()), 0.1)  # near an exact fit, a shift of a few residuals is nothing
    found = []
    for band in np.unique(bands):
        gaps, shares = (learned - held_out)[bands == band] / size, np.bincount(matches[bands == band])
        scatter = max(np.sqrt((held_out[bands == band] ** 2).mean()) / size, 1)
        found.append((float(gaps.mean()), float(scatter * np.sqrt(shares @ shares / len(gaps) ** 2 + 1 / len(gaps)))))
    return max(found, key=lambda pair: abs(pair[0]) - 3 * pair[1])


def _match(points: Array, known: Array) -> tuple[Array, Array]:
    """`nearest`, with ties between the rows at one level of the inputs broken at random."""
    rng = np.random.default_rng(0)
    distances, matches = nearest(points, known)
    labels = distinct_labels(known)
    counts = np.bincount(labels)
    starts = np.cumsum(counts) - counts
    return distances, np.argsort(labels)[starts[labels[matches]] + rng.integers(counts[labels[matches]])]
