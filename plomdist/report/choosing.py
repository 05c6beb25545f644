"""Which columns, pairs and rows are worth showing, and on what scale."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = 12
_PAIRS = 6


def some_rows(count: int, most: int) -> Array:
    """At most `most` of `range(count)`, in order. A stride could keep meeting the same chain or run."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def spans_decades(values: Array) -> bool:
    """Whether values that are never negative cover two decades, and are better centred on a logarithmic axis."""
    positive = values[values > 0]
    if (values < 0).any() or len(positive) < 5:
        return False
    low, median, high = np.quantile(positive, [0.02, 0.5, 0.98])
    if high < 100 * low:
        return False
    logarithms = np.log([low, median, high])
    return bool(
        abs((logarithms[1] - logarithms[0]) / np.ptp(logarithms) - 0.5) < abs((median - low) / (high - low) - 0.5)
    )


def telling_columns(table: "pd.DataFrame", columns: Any) -> Array:
    """From `Quality.columns`: the most changed, then an even spread of each kind: constrained or not, cell or not."""
    varying = table.dropna(subset="shift")
    if len(varying) <= _COLUMNS:
        return varying.index.to_numpy()
    change = abs(varying["shift"]) + abs(varying["std_ratio"].fillna(1) - 1)
    chosen = [change.idxmax()]
    # The smaller kinds go first, and leave the panels that they cannot fill to the others.
    others = varying.drop(chosen)
    groups = others.groupby(["constrained", columns.in_fields(others.index.to_numpy())])
    kinds = sorted((kind.index for _, kind in groups), key=len)
    for place, kind in enumerate(kinds):
        count = min(len(kind), (_COLUMNS - len(chosen)) // (len(kinds) - place))
        chosen += list(kind[((np.arange(count) + 0.5) * len(kind) / count).astype(int)])
    return np.sort(chosen)


def telling_pairs(data: "pd.DataFrame") -> list[tuple[int, int]]:
    """Positions of the columns that depend most on each other, no column twice until all have been seen."""
    ranks = data.rank()
    bends = abs(ranks - ranks.mean())  # they show a U or a ring, which has no correlation
    strength = np.nan_to_num(np.fmax(abs(ranks.corr()).to_numpy(), abs(bends.corr()).to_numpy()))
    strength[strength > 0.99] = 0.5  # a line says little
    left = [(int(i), int(j)) for i, j in zip(*np.triu_indices(data.shape[1], 1), strict=True)]
    pairs, uses = [], np.zeros(data.shape[1])
    for _ in range(min(_PAIRS, len(left))):
        pairs.append(max(left, key=lambda pair: strength[pair] - uses[list(pair)].sum()))
        left.remove(pairs[-1])
        uses[list(pairs[-1])] += 1
    return pairs
