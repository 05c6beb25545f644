"""What a sample of the columns shows: which are scalars and which are cells of a field, and how fields are warped."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns, Field
from plomdist.reduction.cells import CellPlan, warp_cells
from plomdist.reduction.declarations import Declarations
from plomdist.reduction.domains import presses_on_zero
from plomdist.reduction.warps import POWERS, close_down, open_up

MOST_SCALARS = 128
_MOST_COLUMNS = 2048
_MOST_BLOCKS = 6
_END = 24  # columns at each end of a long part, where inputs may stand beside a field
_SMALL_TABLE = 32
_RANKS = (4, 8, 16)
_FEWEST_SPANNING = 50  # rows


@dataclass(frozen=True)
class Preview:
    """The data in some `rows`, and in the rising columns `indices`."""

    values: Array
    rows: Array
    indices: Array
    columns: Columns

    @property
    def parts(self) -> Array:
        return self.columns.locate(self.indices)[0]


def previewed_columns(columns: Columns, block: int) -> Array:
    """All columns; or the short parts, the ends of the long ones, and others from a few blocks."""
    count = len(columns)
    if count <= _MOST_COLUMNS:
        return np.arange(count)
    spans = slices(count, block)
    chosen = [spans[at] for at in np.unique(np.linspace(0, len(spans) - 1, _MOST_BLOCKS).astype(int))]
    rng, share = np.random.default_rng(0), _MOST_COLUMNS // len(chosen)
    picks = [span.start + rng.permutation(span.stop - span.start)[:share] for span in chosen]
    for start, stop in list(zip(columns.offsets, columns.offsets[1:], strict=False))[:MOST_SCALARS]:
        reach = min(stop - start, MOST_SCALARS if stop - start <= MOST_SCALARS else _END)
        picks.append(columns.indices_of(np.r_[start : start + reach, stop - reach : stop]))
    return np.unique(np.concatenate(picks))


def choose_scalars(preview: Preview, declarations: Declarations) -> Array:
    """The columns that get a law of their own: those declared, and those that their neighbours do not foretell."""
    named = [*preview.columns.categories, *(index for pair in declarations.orders or [] for index in pair)]
    if failure := preview.columns.failure:  # with all that a failed run has, on which its failing may depend
        known = np.flatnonzero(~failure.outputs & ~preview.columns.masked(np.arange(len(failure.outputs))))
        named += known.tolist() if len(known) <= MOST_SCALARS // 2 else [failure.flag]
    if declarations.inputs is not None and len(declarations.inputs) <= MOST_SCALARS:
        named += declarations.inputs.tolist()
    found, ends = [], []
    for part in np.unique(preview.parts):
        places = np.flatnonzero(preview.parts == part)
        indices, own = preview.indices[places], preview.columns.parts[part]
        is_short = len(own) <= (_SMALL_TABLE if isinstance(own, list) or own.name is None else _SMALL_TABLE // 2)
        if is_short or not (isinstance(own, Field) and own.name):
            runs = np.split(np.arange(len(places)), np.flatnonzero(np.diff(indices) > 1) + 1)
            runs = runs if len(runs) == 1 else [runs[0][:_END], runs[-1][-_END:]]
            for run in runs:
                lone = np.ones(len(run), bool) if is_short else ~_are_cells(preview.values[:, places[run]], len(own))
                found += indices[run[lone]].tolist()
                ends += [index for index in indices[run[lone]] if min(index - indices[0], indices[-1] - index) < 12]
    chosen = next(some for some in (found, ends, []) if len({*named, *some}) <= MOST_SCALARS or not some)
    return np.unique(np.array([*named, *chosen], np.int64))


def _are_cells(values: Array, width: int) -> Array:
    """A mask of the long runs of columns that follow from their three neighbours on either side."""
    least, shortest = (0.97, 20) if width <= 100 else (0.8, 12)
    ranks = np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0) * (np.ptp(values, axis=0) > 0)
    follows = precedes = np.ptp(values, axis=0) == 0
    for terms in (ranks + 0.0, values / np.maximum(abs(values).max(axis=0), 1e-300)):
        terms = np.pad(terms - terms.mean(axis=0), ((0, 0), (3, 3)))
        terms /= np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
        windows = np.lib.stride_tricks.sliding_window_view(terms.T, 4, axis=0)
        precision = (
            np.linalg.inv(windows.mT @ windows + 1e-6 * np.eye(4)) * (np.linalg.norm(windows, axis=1) > 0)[:, None]
        )
        follows = follows | (precision[:-3, 3, 3] > 1 / (1 - least))
        precedes = precedes | (precision[3:, 0, 0] > 1 / (1 - least))
    cells = np.zeros(len(follows), bool)
    for start, stop in np.flatnonzero(np.diff(np.r_[False, follows | precedes, False])).reshape(-1, 2):
        # The first cells of a curve may foretell its initial state, which is an input. So a run starts only with
        # the first column that follows from those before it, unless that is the table's second; and ends likewise.
        lead, trail = follows[start:stop].argmax(), precedes[start:stop][::-1].argmax()
        first, last = start + lead * (start + lead > 1), stop - trail * (len(cells) - stop + trail > 1)
        cells[first:last] = last - first >= shortest
    return cells


def plan_cells(preview: Preview, scalars: Array, declarations: Declarations, *, regressed: bool) -> CellPlan:
    """The warp of each field that is never negative, in a third of its cells or more.

    Where the cells are `regressed`, it is the warp under which a few components give held-out rows best. Otherwise
    it is the one that makes them most nearly normal.
    """
    powers, parts = np.full(len(preview.columns.parts), np.nan), preview.parts
    plain = declarations.bounded[declarations.low < 0]
    varying = (np.ptp(preview.values, axis=0) > 0) & ~np.isin(preview.indices, scalars)
    usable = varying & (preview.values.min(axis=0) >= 0) & ~np.isin(preview.indices, plain)
    for part in np.unique(parts[usable]):
        places = np.flatnonzero(usable & (parts == part))
        if 3 * len(places) >= (varying & (parts == part)).sum():
            values = preview.values[:400, places[:: 1 + len(places) // 400]]
            has_sign = bool(
                presses_on_zero(values).mean() > 0.1 or np.isin(preview.indices[places], declarations.bounded).any()
            )
            powers[part] = _best_power(values, has_sign) if regressed else _likeliest_power(values, has_sign)
    return CellPlan(preview.columns, scalars, powers, plain, declarations.vouched, 0.02 if regressed else 0.5)


def _best_power(values: Array, has_sign: bool) -> float:
    shares, errors = values / (2 * values.max(axis=0)), {}
    for power in (1.0, *POWERS):
        own = np.where((power == 0) & (values.min(axis=0) == 0), POWERS[-2], power)
        warped = _each(open_up, shares, own)
        span, misses = np.ptp(warped, axis=0), []
        for kept, held in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
            mean = warped[kept].mean(axis=0)
            axes = np.linalg.svd((warped[kept] - mean) / span, full_matrices=False)[2]
            for some in (axes[:rank] for rank in _RANKS):
                rebuilt = _each(close_down, mean + ((warped[held] - mean) / span @ some.T @ some) * span, own)
                misses.append(np.linalg.norm((rebuilt - shares[held]) / shares.std(axis=0), axis=1).mean() + 1e-5)
        # Of warps that do about as well, the stronger one keeps the sign more smoothly.
        errors[power] = np.log(misses).mean() + (0.15 * power if has_sign else 0.3 * (power < 1))
    best = min(errors, key=lambda power: errors[power])
    return best if has_sign or best < 1 else np.nan


def _likeliest_power(values: Array, has_sign: bool) -> float:
    shares = np.where(values > 0, values / (2 * values.max(axis=0)), np.nan)
    shares = shares[:, np.nanmin(shares, axis=0) < 0.5]
    if not has_sign or not shares.size:
        return 1.0 if has_sign else np.nan
    logs = np.nanmean(np.log(shares), axis=0)
    scores = {p: np.mean((p - 1) * logs - np.log(np.nanstd(open_up(shares, p), axis=0))) for p in (1.0, *POWERS)}
    return max(scores, key=lambda power: scores[power])


def _each(function: Callable[[Array, float], Array], values: Array, powers: Array) -> Array:
    result = np.empty_like(values)
    for power in np.unique(powers):
        result[:, powers == power] = function(values[:, powers == power], power)
    return result


def share_outside_span(preview: Preview, plan: CellPlan) -> float:
    """The share of a held-out row's variance that no combination of half the other rows has.

    Half, because a law is learned only in fewer dimensions than about N / 2.
    """
    values = np.unique(preview.values, axis=0)
    low, high = values.min(axis=0), values.max(axis=0)
    warp_cells(values, plan.warps(preview.indices, low, high), plan.gap)
    values = values[:, high > low]
    if values.shape[1] < len(values):
        return 0.0
    values = np.random.default_rng(0).permutation(values)[: max(len(values) // 2, _FEWEST_SPANNING)]
    values = (values - values.mean(axis=0)) / np.maximum(np.ptp(values, axis=0), 1e-300)
    gram = values @ values.T
    # The row that is held out must not be recovered from the mean, so the others' weights sum to 1.
    inverse = np.linalg.inv(gram + gram.trace() * (1e-9 * np.eye(len(gram)) + 1e3))
    return float(np.median(1 / inverse.diagonal()) / np.median(gram.diagonal()))
