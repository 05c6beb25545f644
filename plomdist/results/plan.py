"""What is decided before the passes over the data: whether held-out rows can teach a law, and the cells' warps."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.cells import CellPlan
from plomdist.reduction.declarations import Declarations
from plomdist.reduction.domains import presses_on_zero
from plomdist.reduction.preview import Preview, choose_scalars, plan_cells, share_outside_span
from plomdist.reduction.wild import require_tame

_FEWEST_ROWS = 12
_MOST_OUTSIDE = 0.25


@dataclass(frozen=True)
class ReductionPlan:
    law: str
    reason: str  # empty if laws are still to be compared
    lone: Array  # columns that are no part of a field. Under the papers' law they join the cells all the same.
    cells: CellPlan

    def check_table(self, table: Array, declarations: Declarations) -> None:
        """Refuse a wild value in `table`, which holds the lone columns."""
        for place in np.flatnonzero(~np.isin(self.lone, declarations.vouched)):
            require_tame(table[:, [place]], np.arange(len(table)), self.lone[[place]])

    def guessed(self, table: Array, declarations: Declarations) -> Array:
        """The lone columns among the cells that are guessed to stay positive."""
        return np.setdiff1d(self.lone[presses_on_zero(table)], np.r_[declarations.bounded, self.cells.scalars])


def make_plan(preview: Preview, law: str, declarations: Declarations, weighted: bool) -> ReductionPlan:
    """Refuses wild values among the previewed cells. With `weighted` rows, the papers' law is never chosen."""
    lone = choose_scalars(preview, declarations)
    judged = ~np.isin(preview.indices, np.r_[lone, declarations.vouched])
    for part in np.unique(preview.parts[judged]):
        own = judged & (preview.parts == part)
        require_tame(preview.values[:, own], preview.rows, preview.indices[own])

    plain = plan_cells(preview, lone, declarations, regressed=False)
    plain = replace(plain, scalars=lone[:0], plain=np.union1d(plain.plain, lone))
    reason = "" if law == "auto" else "it was asked for"
    if law == "reduced":  # the papers' components are those of the data as they are, so a sign is only kept
        return ReductionPlan(law, reason, lone, replace(plain, powers=0 * plain.powers + 1, gap=0))
    if law == "auto" and preview.columns.failure:
        law, reason = "regression", "no other law learns which runs fail"
    is_open = law == "auto" and not weighted and declarations.inputs is None and declarations.orders is None
    if is_open and len(np.unique(preview.values, axis=0)) < _FEWEST_ROWS > len(preview.rows) / 4:
        return ReductionPlan("reduced", "there are too few rows to hold any out", lone, plain)
    if is_open and (outside := share_outside_span(preview, plain)) > _MOST_OUTSIDE:
        reason = f"{outside:.0%} of a held-out row's variance is unlike the other rows', so it can show no better law"
        return ReductionPlan("reduced", reason, lone, plain)
    return ReductionPlan(law, reason, lone, plan_cells(preview, lone, declarations, regressed=True))
