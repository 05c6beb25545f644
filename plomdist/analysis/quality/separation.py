"""Whether unconstrained samples can be told from rows that their law never saw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plomdist.analysis.quality.statistics import distinct_labels, nearest
from plomdist.arrays import Array

_FOLDS = 4
_ENOUGH_HELD_OUT = 100
_MOST_HELD_OUT = 500
_MOST_KEPT = 1500
_TESTED_SAMPLES = 500


class Separation(NamedTuple):
    """How well a nearest-neighbour classifier tells samples from held-out rows."""

    auc: float  # 0.5 if it cannot, 1 if it always can
    error: float  # the standard error
    held_out_rows: int


def folds(data: Array) -> list[tuple[Array, Array]]:
    """The rows to keep and to hold out, in as many folds as the test needs. Repeated rows share a fold."""
    labels, rng = distinct_labels(data), np.random.default_rng(0)
    fold_of = rng.permutation(labels.max() + 1)[labels] % _FOLDS
    pairs = []
    for fold in range(min(_FOLDS, -(-_FOLDS * _ENOUGH_HELD_OUT // (labels.max() + 1)))):
        kept, held = (rng.permutation(np.flatnonzero(mask)) for mask in (fold_of != fold, fold_of == fold))
        pairs.append((np.sort(kept[:_MOST_KEPT]), np.sort(held[:_MOST_HELD_OUT])))
    return pairs


def separation(data: Array, draw: Callable[[Array, int], Array]) -> Separation:
    """`draw(rows, count)` fits the law to those of the data's rows and samples it, on the data's common scale.

    The classifier learns from the kept rows and as many samples. Its scores are a row's distance from the kept rows,
    which shows blur and copies, and from the samples, which shows gaps, and their ratio. The best of them counts.
    """
    ranks, held_out = [], []
    for kept, held in folds(data):
        known, tested = np.split(draw(kept, len(kept) + _TESTED_SAMPLES), [len(kept)])
        real, drawn = (_scores(rows, data[kept], known) for rows in (data[held], tested))
        ranks.append((1 + np.sign(real[:, None] - drawn).mean(axis=1)) / 2)
        held_out.append(held)
    aucs, count = np.vstack(ranks).mean(axis=0), len(np.unique(distinct_labels(data)[np.concatenate(held_out)]))
    error = np.sqrt((1 / count + 1 / (_TESTED_SAMPLES * len(ranks))) / 12)
    return Separation(float(0.5 + abs(aucs - 0.5).max()), float(error), int(count))


def _scores(rows: Array, data: Array, samples: Array) -> Array:
    # Rounded, so that the distances between levels tie as they should.
    to_data, to_samples = (nearest(rows, others)[0].round(6) + 1e-6 for others in (data, samples))
    return np.column_stack([to_data, to_samples, to_data / to_samples])
