"""How much each row says of the inputs' law: weights, as from importance sampling, and the marks of suggested runs."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.absences import rows_named
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.formats import open_one
from plomdist.errors import PlomError

SUGGESTED = "suggested"


def resolve_suggested(data: Dataset, down: Array, across: Array, drop: Any) -> tuple[Dataset, Array]:
    """The data with the marks in their column `suggested`, of 1 and 0 or nothing; and `across` less that column."""
    column = data.columns.resolve(SUGGESTED if SUGGESTED in data.columns.spans else ())
    if len(column) != 1 or (drop is not None and column[0] in data.columns.resolve(drop)):
        return data, across
    marks = np.nan_to_num(data.column(int(column[0])))
    if not np.isin(marks, (0, 1)).all() or data.flawed("text").get(int(column[0])):
        return data, across
    note = f"The column {SUGGESTED!r} marks {marks[down].sum():,.0f} runs, which the inputs' law leaves out."
    return replace(data.noting(note), suggested=marks == 1), across[across != column[0]]


def resolve_weights(data: Dataset, weights: Any, down: Array, across: Array) -> tuple[Dataset, Array, Array]:
    """The data with their weights; the rows `down` that weigh something; the columns `across` less the weights' own."""
    if isinstance(weights, os.PathLike | str) and weights not in data.columns.spans and os.path.isfile(weights):
        weights = open_one(os.fspath(weights), Options()).to_numpy()
    if isinstance(weights, str | int | np.integer):
        if len(column := data.columns.resolve(weights)) != 1:
            raise PlomError(f"The weights {weights!r} are {len(column):,} columns. Name one.")
        weights, across = data.column(int(column[0])), across[across != column[0]]
    try:
        values: Array = np.squeeze(np.ma.filled(np.ma.asarray(weights, float), np.nan))
    except (TypeError, ValueError):
        raise PlomError("The weights are not numbers. Give one for each row, or the name of their column.") from None
    if values.shape != (data.shape[0],):
        raise PlomError(
            f"The weights have the shape {values.shape}, and the data have {data.shape[0]:,} rows. Give one for each."
        )
    if data.suggested is not None:  # those runs need no weight
        values = np.where(data.suggested, np.nanmax(values[~data.suggested], initial=0), values)
    if (bad := down[~(np.isfinite(values) & (values >= 0))[down]]).size:
        raise PlomError(
            f"The weight of {rows_named(data, bad)} is negative, or no number: {values[bad[0]]}. Correct it."
        )
    if not values[down].any():
        raise PlomError("Every weight is 0. Give positive weights.")
    values = values / values[down].max()
    if (idle := values[down] == 0).any():
        data, down = data.noting(f"Left out {idle.sum():,} rows whose weight is 0."), down[~idle]
    effective = values[down].sum() ** 2 / (values[down] ** 2).sum()
    data = data.noting(f"The {len(down):,} rows are weighted, and count as {effective:,.0f} of equal weight.")
    return replace(data, weights=values), down, across
