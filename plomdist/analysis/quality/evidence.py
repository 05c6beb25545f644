"""The part of a result that the checks examine. It does not grow with the result's width or length."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plomdist.analysis.quality.statistics import CommonScale, evenly
from plomdist.arrays import Array, slices
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.samples import Samples

_MOST_COLUMNS = 1000
_MOST_BLOCKS = 6  # of the basis, which is read a whole block at a time
_MOST_JOINT = 100
_MOST_SAMPLES = 10_000
_MOST_NUMBERS = 1 << 22  # of the samples


@dataclass
class Evidence:
    """Some columns of the training rows and of some samples, in the user's units."""

    indices: Array
    summary: Array  # (columns, 4): the data's mean, std, minimum and maximum
    data: Array
    rows: Array  # which samples
    samples: Array
    is_input: Array
    is_constrained: Array
    varying: Array  # the places, among `indices`, of the columns that vary in the data
    joint: Array  # those of them whose joint law is examined

    @classmethod
    def of(cls, learned: Samples) -> "Evidence":
        model, inputs, constrained = learned.model, learned.model.inputs_, learned.diagnostics.constrained_columns
        indices = _examined_columns(learned, [inputs, constrained, model.basis.scalars])
        # The first samples are the cheapest to read. The papers' law stands for its data only in whole matrices.
        first = min(len(learned), -(-_MOST_SAMPLES // model.n_rows_) * model.n_rows_)
        rows, data = spread_rows(first, _MOST_NUMBERS // len(indices)), model.training_rows(indices)
        is_input, is_constrained = np.isin(indices, inputs), np.isin(indices, constrained)
        varying = np.flatnonzero(np.ptp(data, axis=0) > 1e-12 * abs(data).max(axis=0))
        joint = _filled(_MOST_JOINT, varying[is_input[varying]], varying[is_constrained[varying]], varying)
        samples = learned.to_numpy(indices, rows)
        return cls(indices, model.basis.summary[indices], data, rows, samples, is_input, is_constrained, varying, joint)

    def on_common_scale(self) -> tuple[CommonScale, Array, Array]:
        """The scale of the joint columns, and the data and the samples on it."""
        scale = CommonScale(self.data[:, self.joint])
        return scale, scale(self.data[:, self.joint]), scale(self.samples[:, self.joint])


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
