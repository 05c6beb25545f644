"""The figures that come one to a column, or one to a pair of columns."""

from typing import TYPE_CHECKING

import numpy as np

from plomdist.analysis.quality.agreement import MOST_PREDICTORS, Residuals, compare_residuals
from plomdist.analysis.quality.evidence import Evidence
from plomdist.analysis.quality.statistics import correlations, quantile_gaps, spread_errors
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-9  # of a column's range
_MOST_EXPANDED = 50_000_000  # numbers
_TESTED_SAMPLES = 2000
_DETERMINED = 0.2  # a median residual, in standard deviations, that a constraint on the output cannot change much


def column_table(learned: Samples, evidence: Evidence) -> "pd.DataFrame":
    import pandas as pd

    indices, varying, samples = evidence.indices, evidence.varying, evidence.samples
    data_mean, data_std, low, high = evidence.summary.T
    varies, span = np.where(high > low, 1, np.nan), high - low
    unit, slack = data_std * varies, _ROUNDING * span
    if len(learned) * len(indices) <= _MOST_EXPANDED:
        mean, std = learned.mean(indices), learned.std(indices)
    else:
        scores = (samples - data_mean) / np.where(span > 0, span, 1)
        mean, std = samples.mean(axis=0), scores.std(axis=0, ddof=1) * span
    gaps, errors = np.full((2, len(indices)), np.nan)
    gaps[varying] = quantile_gaps(evidence.data[:, varying], samples[:, varying], slack[varying])
    errors[varying] = spread_errors(evidence.data[:, varying])
    figures = {
        "name": learned.model.columns.labels(indices),
        "input": evidence.is_input,
        "constrained": evidence.is_constrained,
        "discrete": np.isin(indices, learned.shaping.discrete),
        "data_mean": data_mean,
        "mean": mean,
        "data_std": data_std,
        "std": std,
        "shift": (mean - data_mean) / unit,
        "std_ratio": std / unit if len(learned) > 1 else np.nan,
        "std_error": errors,
        "std_kept": ((evidence.data - data_mean) / unit).std(axis=0, ddof=1),
        "quantile_gap": gaps,
        "outside": ((samples < low - slack) | (samples > high + slack)).mean(axis=0) * varies,
        "negative": np.where(low >= 0, (samples < 0).mean(axis=0) * varies, np.nan),
    }
    return pd.DataFrame(figures, pd.Index(indices, name="column"))


def correlation_table(evidence: Evidence, names: Array) -> "pd.DataFrame":
    """`names` are those of the examined columns."""
    import pandas as pd
    from scipy.stats import rankdata

    joint = evidence.joint[: None if len(evidence.samples) > 2 else 0]
    pairs, table = np.triu_indices(len(joint), 1), {}
    for source, rows in (("data", evidence.data[:, joint]), ("learned", evidence.samples[:, joint])):
        table[source], table[f"{source}_of_ranks"] = (
            correlations(rows)[pairs],
            correlations(rankdata(rows, axis=0))[pairs],
        )
    return pd.DataFrame({"first": names[joint][pairs[0]], "second": names[joint][pairs[1]], **table})


def residual_table(evidence: Evidence, names: Array, data: Array, samples: Array) -> "pd.DataFrame":
    """A row for each output that could be checked. `data` and `samples` are the joint columns, on the common scale.

    Constraints weigh a law by a function of the columns that they name, so given those and the inputs, the other
    columns keep their law. A constrained output is held only to inputs that all but determine it; where no inputs
    are known, the free columns stand for them.
    """
    import pandas as pd

    is_input, constrained = evidence.is_input[evidence.joint], evidence.is_constrained[evidence.joint]
    given = is_input | constrained
    tests = [(given, ~given), (is_input if is_input.any() else ~constrained, constrained & ~is_input)]
    # Components of the given columns leave something out, on which the others may rightly have moved.
    is_whole = given.sum() <= MOST_PREDICTORS and evidence.is_constrained.sum() == constrained.sum()
    parts = []
    for inputs, outputs in tests:
        if inputs.any() and outputs.any():
            found = compare_residuals(
                data,
                samples[spread_rows(len(samples), _TESTED_SAMPLES)],
                np.flatnonzero(inputs),
                np.flatnonzero(outputs),
            )
            if found:
                places = evidence.joint[outputs]
                part = pd.DataFrame({"name": names[places], **found._asdict()}, evidence.indices[places])
                if inputs is not given or not is_whole:
                    part = part[part["held_out"] < _DETERMINED].assign(bias=np.nan, bias_error=np.nan)
                parts.append(part)
    table = pd.concat(parts).sort_index() if parts else pd.DataFrame(columns=["name", *Residuals._fields], dtype=float)
    return table.rename_axis("column")
