"""A learned set's polynomial chaos, fitted by tasks over its outputs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomdist.analysis.chaos.polynomials import Recurrence, products
from plomdist.analysis.chaos.selection import Selection, candidate_bases, select_terms
from plomdist.analysis.conditional.estimators import training_estimator
from plomdist.analysis.conditional.points import as_points
from plomdist.analysis.conditional.runs import TILE_CELLS, BlockReader
from plomdist.analysis.input_law import InputLaw, chosen_inputs, chosen_outputs
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.results.samples import Samples

_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Chaos:
    """Outputs as sums of polynomials in the inputs, as `learned.chaos` returns them. Call it with points.

    indices: (terms, inputs), each term's degree in each input. The first term is the constant.
    coefficients: (terms, outputs). Each input's polynomials are orthonormal under its law, so for independent
        inputs the first row is the mean, and the squares of the others sum to the variance.
    error: (outputs,) rms error on held-out rows, over the output's standard deviation. It includes any noise.
    """

    inputs: list[str]
    outputs: list[str]
    indices: Array
    coefficients: Array
    error: Array
    polynomials: list[Recurrence]
    _layout: tuple[Columns, Array] = field(compare=False)

    @property
    def degree(self) -> Array:
        """(outputs,) highest total degree of each output's terms."""
        return ((self.coefficients != 0) * self.indices.sum(axis=1)[:, None]).max(axis=0)

    def __call__(self, points: Any) -> Array:
        """(P, outputs) at `points`: (P, inputs), or a DataFrame or dict with the inputs' names."""
        points = as_points(points, *self._layout)
        for name, recurrence, own in zip(self.inputs, self.polynomials, points.T, strict=True):
            if recurrence.logarithm and (own <= 0).any():
                raise PlomError(f"The chaos takes the logarithm of {name}, which is {own.min():g}. Keep it above 0.")
        require_memory(8 * len(points) * len(self.outputs), f"The chaos at {len(points):,} points", "Ask for fewer.")
        values = np.empty((len(points), len(self.outputs)))
        for tile in slices(len(points), TILE_CELLS // len(self.indices)):
            values[tile] = products(self.polynomials, self.indices, points[tile]) @ self.coefficients
        return values

    def to_json(self) -> dict[str, Any]:
        """Plain lists and numbers, with the formula that evaluates them."""
        inputs = [
            {"name": name, "logarithm": own.logarithm, "a": own.a[:degree].tolist(), "b": own.b[:degree].tolist()}
            for name, own, degree in zip(self.inputs, self.polynomials, self.indices.max(axis=0), strict=True)
        ]
        formula = (
            "output[k] = sum over j of coefficients[j][k] * product over i of p_i[indices[j][i]]. For input i, t is "
            "its value, or the natural logarithm of that if `logarithm`; p[0] = 1, p[1] = (t - a[0]) / b[0], and "
            "p[n+1] = ((t - a[n]) * p[n] - b[n-1] * p[n-1]) / b[n]."
        )
        arrays = {name: getattr(self, name).tolist() for name in ("error", "indices", "coefficients")}
        return {"formula": formula, "inputs": inputs, "outputs": self.outputs, **arrays}

    def __repr__(self) -> str:
        import pandas as pd

        figures = {"degree": self.degree, "terms": np.count_nonzero(self.coefficients, axis=0), "error": self.error}
        table = pd.DataFrame(figures, self.outputs).to_string(max_rows=_SHOWN, float_format="{:.3g}".format)
        return f"{table}\nIn {', '.join(self.inputs)}. Errors are on held-out rows, in standard deviations."


def chaos(learned: Samples, outputs: Any, inputs: Any, engine: Any) -> Chaos:
    """Each output gets its own terms, but the cells of a wide field share theirs."""
    given = chosen_inputs(learned, inputs, outputs)
    with open_engine(engine) as pool:
        estimator, law = training_estimator(learned, given), pool.once(InputLaw.of, learned, given)
        wanted, points = chosen_outputs(estimator.runs, outputs, given), estimator.designs
        blocks, owners, probes = estimator.tuning_sets(wanted)
        bases = candidate_bases(law, points)
        trials = pool.map(_select, probes, bases, points, label="Choosing terms")
        best = int(np.argmin([sum(np.log(own[basis].error + 1e-20) for own in trials) for basis in range(len(bases))]))
        selections = [own[best] for own in trials]
        indices = np.unique(np.vstack([selection.indices for selection in selections]), axis=0)
        indices = indices[np.lexsort([*-indices.T[::-1], indices.sum(axis=1)])]
        require_memory(16 * len(indices) * len(wanted), f"The chaos of {len(wanted):,} outputs", "Name fewer.")
        items = [
            (selections[owner], probes[owner] if wanted.derived else wanted.indices[block])
            for block, owner in zip(blocks, owners, strict=True)
        ]
        fits = pool.map(_fit, items, bases[best], points, estimator.runs.reader, label="Fitting")
    row_of = {term.tobytes(): row for row, term in enumerate(indices)}
    coefficients, error = np.zeros((len(indices), len(wanted))), np.empty(len(wanted))
    for block, owner, fit in zip(blocks, owners, fits, strict=True):
        rows = np.array([row_of[term.tobytes()] for term in selections[owner].indices])
        coefficients[np.ix_(rows, block)], error[block] = fit
    columns = learned.model.columns
    return Chaos(columns.labels(given), wanted.labels, indices, coefficients, error, bases[best], (columns, given))


def _select(values: Array, bases: list[list[Recurrence]], points: Array) -> list[Selection]:
    return [select_terms(basis, points, values) for basis in bases]


def _fit(
    item: tuple[Selection, Array], basis: list[Recurrence], points: Array, reader: BlockReader
) -> tuple[Array, Array]:
    """The item holds a function's values (rows, 1), or else the indices of columns."""
    selection, source = item
    values = source if source.ndim == 2 else reader(source)[0]
    coefficients, misses = selection.fit(basis, points, values)
    return coefficients, misses / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
