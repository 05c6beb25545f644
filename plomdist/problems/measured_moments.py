"""The papers' constraints: the mean and standard deviation of each measured column."""

from collections.abc import Sequence
from pathlib import Path

from plomdist import Moments
from plomdist.arrays import Array


def moments_of(experiment: Array) -> Moments:
    """Targets for the data's first columns, from an experiment with one row per realization."""
    return Moments(range(experiment.shape[1]), experiment.mean(axis=0), experiment.std(axis=0, ddof=1))


def write_targets(path: Path, targets: Moments, names: Sequence[str] | None = None) -> None:
    """Write the table that `plomdist learn --constraints` reads."""
    rows = zip(names or targets.columns, targets.mean, targets.std, strict=True)
    path.write_text("column,mean,std\n" + "".join(f"{name},{mean},{std}\n" for name, mean, std in rows))
