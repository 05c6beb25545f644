"""Finding the bounded and discrete columns at the fit, and fitting their maps to a set of samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from plomdist import limits
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.reduced.solver.targets import Targets
from plomdist.reduction.basis import Basis
from plomdist.reduction.pca import Modes
from plomdist.reduction.shaping import Ranges, Shaping, find_levels, level_ceilings, shares_like

_NOISE = 0.03  # in a mean, in standard deviations
_UNEVEN = 0.1
_BATCH_NUMBERS = 1 << 22
_BOUNDED_NUMBERS = 200_000_000  # in all; a bounded field is fitted on fewer rows


def find_shaping(
    bounds: tuple[Array, Array, Array],
    candidates: Array,
    read_columns: Callable[[Array], Array],
    latent: Array,
    basis: Basis,
    columns: Columns,
) -> tuple[Shaping, list[str]]:
    """The maps for `bounds` (indices, low, high) and for those `candidates` that are discrete; and notes."""
    notes, found = [], {}
    if len(candidates) > limits.MOST_DISCRETE_COLUMNS:
        notes.append(
            f"{len(candidates):,} columns have whole or repeated values; so many are taken as a continuous field."
        )
    elif len(candidates):
        distinct = len(np.unique(latent.round(6) + 0.0, axis=0)) if latent.shape[1] > 1 else np.inf
        levels = [find_levels(column, distinct) for column in read_columns(candidates).T]
        found = {index: entry for index, entry in zip(candidates, levels, strict=True) if entry}
    discrete = np.array(list(found), np.int64)
    if found:
        names = ", ".join(columns.labels(discrete[:12])) + (f" and {len(found) - 12} more" if len(found) > 12 else "")
        notes.append(f"Discrete columns, which keep their kind of values (--continuous to prevent that): {names}.")
    indices, low, high = bounds
    _, std, least, most = basis.summary[indices].T
    if len(outside := np.flatnonzero((least < low) | (most > high))):
        at = outside[0]
        raise PlomError(
            f"Column {columns.label(indices[at])} runs from {least[at]:g} to {most[at]:g} in the data, outside its "
            f"declared range, {low[at]:g} to {high[at]:g}. Widen the range, or correct the data."
        )
    rounded = np.array([index for index, (values, _) in found.items() if not len(values)], np.int64)
    # Counts stay counts: rounded columns with no negative value get none. Levels are within range already.
    counts = np.setdiff1d(rounded[basis.summary[rounded][:, 2] >= 0], indices)
    kept = (std > 0) & (~np.isin(indices, discrete) | np.isin(indices, rounded))
    bounded = np.concatenate([indices[kept], counts])
    low, high = (np.concatenate([low[kept], 0.0 * counts]), np.concatenate([high[kept], np.full(len(counts), np.inf)]))
    whole = np.isin(bounded, rounded)
    low, high = np.where(whole, np.ceil(low) - 0.49, low), np.where(whole, np.floor(high) + 0.49, high)
    order = np.argsort(bounded)
    ranges = Ranges.of(low[order], high[order], *basis.summary[bounded[order]].T)
    values, shares = (np.concatenate([np.zeros(0), *(entry[part] for entry in found.values())]) for part in (0, 1))
    ends = np.cumsum([len(entry[0]) for entry in found.values()], dtype=np.int64)
    return Shaping(bounded[order], ranges, discrete, ends, values, shares, values), notes


def _uneven_gaps(shaping: Shaping) -> dict[int, float]:
    """The discrete columns whose levels crowd together, as 0.001, 0.01 and 1 do, with their smallest gaps."""
    gaps = {index: np.diff(shaping.levels_of(index)[0]) for index in shaping.discrete}
    return {index: gap.min() for index, gap in gaps.items() if len(gap) and gap.min() < _UNEVEN * gap.mean()}


def blurs_levels(shaping: Shaping, basis: Basis) -> bool:
    """Whether the components left out are needed to tell some column's levels apart."""
    gaps = _uneven_gaps(shaping)
    modes = basis.take(np.array(list(gaps), np.int64))
    lost = modes.std**2 - (modes.vectors**2).sum(axis=1)
    return bool((lost > (np.array(list(gaps.values())) / 10) ** 2).any())


def hold_uneven_levels(latent: Array, training: Array, shaping: Shaping, basis: Basis) -> None:
    """Where levels crowd together, give each row its training row's level.

    The rows' agitation is far wider than such gaps, and would deal those levels out at random.
    """
    if gaps := _uneven_gaps(shaping):
        modes = basis.take(np.array(list(gaps)))
        axes = orth(modes.vectors.T / modes.std, 1e-6)
        origins = training * (len(training) / (len(training) - 1)) ** 0.5  # so that the variance stays 1
        for matrix in slices(len(latent), len(training)):
            latent[matrix] -= (latent[matrix] - origins[: matrix.stop - matrix.start]) @ axes @ axes.T


def fit_shaping(
    shaping: Shaping, basis: Basis, latent: Array, n_rows: int, targets: list[Targets], pool: Engine
) -> Shaping:
    """Maps under which bounded columns keep the mean and variance of their linear expansion, and discrete
    ones the data's frequencies; or, where `targets` move the mean or spread, directly or through related
    columns, the nearest that keep those."""
    table, ceilings = shaping.ranges.table, shaping.ceilings.copy()
    if len(shaping.bounded):
        rows = latent[: n_rows * max(_BOUNDED_NUMBERS // len(shaping.bounded) // n_rows, -(-2000 // n_rows))]
        parts = slices(len(shaping.bounded), _BATCH_NUMBERS // len(rows))
        items = [(Ranges(table[:, part]), basis.window(shaping.bounded[part])) for part in parts]
        table = np.hstack(pool.map(_fit_ranges, items, rows))
    # Any column correlates by chance with those that constraints move, and so moves by about this much.
    chance = 3 * np.linalg.norm(latent.mean(axis=0, dtype=np.float64)) / n_rows**0.5 if targets else np.inf
    for part in slices(len(shaping.discrete), _BATCH_NUMBERS // len(latent)):
        modes = basis.take(shaping.discrete[part])
        for place, values, mean, std in zip(
            range(part.start, part.stop), modes.expand(latent).T, modes.mean, modes.std, strict=True
        ):
            index = shaping.discrete[place]
            levels, shares = shaping.levels_of(index)
            if len(levels):
                new_mean, new_spread = (
                    any(index in getattr(each, what) for each in targets) for what in ("moves_mean", "moves_spread")
                )
                follows = not new_spread and abs(values.mean() - mean) > max(chance, _NOISE) * std
                stated = [each.level_shares[index] for each in targets if index in each.level_shares]
                shares = stated[0] if stated else shares_like(values, levels, shares, new_mean or follows, new_spread)
                ceilings[shaping.entries(place)] = level_ceilings(values, shares)
    return replace(shaping, ranges=Ranges(table), ceilings=ceilings)


def _fit_ranges(item: tuple[Ranges, Callable[[], Modes]], rows: Array) -> Array:
    return item[0].keeping_moments(item[1]().expand(rows)).table
