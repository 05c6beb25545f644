"""Rules that every training row obeys, and the share of the samples that break each."""

from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array

_CROWDED = 0.2  # a margin's 5% quantile over its median. A bell that clears zero by chance has 0.3 or more
_MOST_ORDERED = 30
_THIN = 1e-3  # the data's spread in a direction, in their columns' standard deviations
_GAP = 10.0  # between such a spread and the next wider one


class Rule(NamedTuple):
    """A sign, an order or a sum of some columns."""

    columns: tuple[int, ...]
    broken: float  # by this share of the samples
    is_firm: bool  # whether the rows are too many to have obeyed it by chance, if new runs broke it as often


def _margin_rule(columns: tuple[int, ...], margins: Array, broken: float, tried: int) -> Rule:
    """One of so many rules that were `tried`. Less proof is asked of one against which the rows crowd."""
    low, median = np.quantile(margins, [0.05, 0.5])
    by_chance = (1 - broken) ** len(margins)
    is_firm = tried * by_chance < 0.05 and (low <= _CROWDED * median or by_chance < 1e-3)
    return Rule(columns, float(broken), bool(is_firm))


def broken_signs(data: Array, shares: Array) -> list[Rule]:
    """`shares` is each column's share of negative samples, or NaN if the data have negative values too."""
    broken = np.flatnonzero(shares > 0).tolist()
    return [_margin_rule((column,), data[:, column], shares[column], len(broken)) for column in broken]


def broken_orders(data: Array, samples: Array) -> list[Rule]:
    """Of a narrow table: the pairs (a, b) of columns whose ranges overlap, with a ≤ b in every row."""
    if data.shape[1] > _MOST_ORDERED:
        return []
    reaches = data.max(axis=0)[:, None] > data.min(axis=0)
    ordered, tried = (
        (data[:, :, None] <= data[:, None]).all(axis=0) & reaches,
        int(np.triu(reaches & reaches.T, 1).sum()),
    )
    shares = {(a, b): (samples[:, a] > samples[:, b]).mean() for a, b in np.argwhere(ordered).tolist()}
    rules = [_margin_rule((a, b), data[:, b] - data[:, a], share, tried) for (a, b), share in shares.items() if share]
    return [rule for rule in rules if rule.is_firm]  # among so many pairs, some are in order by chance


def broken_sums(data: Array, samples: Array) -> list[Rule]:
    """The exact linear relation that the samples break most, if rows are to spare. Its heaviest columns come first."""
    if len(data) < 2 * data.shape[1] + 10:
        return []
    mean, span = data.mean(axis=0), np.ptp(data, axis=0)
    known, drawn = (data - mean) / span, (samples - mean) / span
    known, drawn = known / known.std(axis=0), drawn / known.std(axis=0)
    variances, axes = np.linalg.eigh(known.T @ known / len(known))
    # The points of a smooth curve have ever thinner directions too, but with no gap that sets a relation apart.
    spreads = np.sqrt(variances.clip(1e-14))
    gaps = np.flatnonzero((spreads[:-1] < _THIN) & (spreads[1:] > _GAP * spreads[:-1]))
    axes = axes[:, : gaps.max(initial=-1) + 1]
    allowed = np.maximum(5 * abs(known @ axes).max(axis=0), 0.02)
    shares = (abs(drawn @ axes) > allowed).mean(axis=0)
    if not shares.any():
        return []
    weights = abs(axes[:, shares.argmax()])
    heavy = np.argsort(-weights)[: (weights > 0.1 * weights.max()).sum()]
    return [Rule(tuple(heavy.tolist()), float(shares.max()), bool(shares.max() > max(0.02, 7 / len(data))))]
