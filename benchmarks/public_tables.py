"""The public tables beside the checkout, as problems whose unseen rows are those held out of training."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Table:
    name: str
    files: tuple[str, ...]
    reading: dict
    inputs: tuple[int, ...] = ()
    held_back: bool = False
    training_rows: int = 200
    kind = "table"

    @cached_property
    def rows(self):
        """The complete rows, without the empty and the constant columns."""
        first, *others = self.files
        parts = [pd.read_csv(FOLDER / first, **self.reading), *(pd.read_csv(FOLDER / name) for name in others)]
        rows = pd.concat(parts, axis=1).dropna(axis=1, how="all").dropna().to_numpy(float)
        return rows[:, np.ptp(rows, axis=0) > 0]

    def split(self, count, rng):
        """At most `count` training rows, and the others, which are at least as many."""
        return np.split(rng.permutation(self.rows), [min(count, len(self.rows) // 2)])


TABLES = [
    Table("frame", ("response_rcf12_msa_la_nc.csv",), {}, inputs=(0, 1, 2)),
    Table("losses", ("DL_summary.csv",), {"index_col": 0}),
    Table("points", ("data_example2D.csv",), {}),
    Table("flame", ("flame.csv",), {}),
    Table("soil", ("soil_spectra.csv",), {}),
    Table("climate", ("fair_parameters.csv",), {"index_col": 0}),
    Table("demands", ("EDP_.csv",), {"index_col": 0}, held_back=True),
    Table("spiral", ("spiral_data_noisy2.txt",), {"sep": "\t", "header": None}, held_back=True),
    Table("alloy", ("al5083_design.txt", "al5083_features_104.csv"), {"sep": " "}, tuple(range(11)), held_back=True),
]
