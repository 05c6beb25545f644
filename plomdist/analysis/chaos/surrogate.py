"""A learned set's polynomial chaos, fitted by tasks over its outputs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from plomdist.analysis.chaos.polynomials import Recurrence, products
from plomdist.analysis.chaos.selection import Selection, candidate_bases, select_terms
from plomdist.analysis.conditional.estimators import training_estimator
from plomdist.analysis.conditional.points import as_points
from plomdist.analysis.conditional.runs import TILE_CELLS, BlockReader
from plomdist.analysis.input_law import InputLaw, chosen_inputs, chosen_outputs
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.data.readers.refusals import listed
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.results.samples import Samples

_SHOWN = 20
_WIDE_RATIO = 10  # of a positive output's greatest value to its least, from which its logarithm is tried
_LARGE_ERROR = 0.2


@dataclass(frozen=True, repr=False)
class Chaos:
    """Outputs as sums of polynomials in the inputs, as `learned.chaos` returns them. Call it with points.

    indices: (terms, inputs), each term's degree in each input. The first term is the constant.
    logarithm: (outputs,) True where the sum is the output's natural logarithm, because that predicts better.
    coefficients: (terms, outputs). Each input's polynomials are orthonormal under its law, so for independent
        inputs the first row is the sum's mean, and the squares of the others add up to its variance.
    error: (outputs,) rms error of the output itself on held-out rows, over its standard deviation. It includes noise.
    """

    inputs: list[str]
    outputs: list[str]
    indices: Array
    coefficients: Array
    error: Array
    logarithm: Array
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
        return np.exp(values, out=values, where=self.logarithm)

    @property
    def notes(self) -> list[str]:
        """Which outputs are expanded as logarithms, and a warning of those that are predicted badly."""
        notes = []
        if names := [self.outputs[place] for place in np.flatnonzero(self.logarithm)]:
            notes.append(f"The terms add up to the logarithm of {listed(names)}, which predicts better.")
        if names := [self.outputs[place] for place in np.flatnonzero(self.error > _LARGE_ERROR)]:
            notes.append(
                f"WARNING: the error is over {_LARGE_ERROR} for {listed(names)}. Check that no input is left out, and "
                "add runs. For a noisy or abrupt output, use given (`plomdist predict`), which gives intervals."
            )
        return notes

    def to_json(self) -> dict[str, Any]:
        """Plain lists and numbers, with the formula that evaluates them."""
        inputs = [
            {"name": name, "logarithm": own.logarithm, "a": own.a[:degree].tolist(), "b": own.b[:degree].tolist()}
            for name, own, degree in zip(self.inputs, self.polynomials, self.indices.max(axis=0), strict=True)
        ]
        formula = (
            "output[k] = sum over j of coefficients[j][k] * product over i of p_i[indices[j][i]], or the "
            "exponential of that sum if logarithm[k]. For input i, t is its value, or the natural logarithm of that "
            "if the input's own `logarithm` is true; p[0] = 1, p[1] = (t - a[0]) / b[0], and "
            "p[n+1] = ((t - a[n]) * p[n] - b[n-1] * p[n-1]) / b[n]."
        )
        arrays = {name: getattr(self, name).tolist() for name in ("error", "logarithm", "indices", "coefficients")}
        return {"formula": formula, "inputs": inputs, "outputs": self.outputs, "notes": self.notes, **arrays}

    def __repr__(self) -> str:
        import pandas as pd

        figures = {"degree": self.degree, "terms": np.count_nonzero(self.coefficients, axis=0), "error": self.error}
        table = pd.DataFrame(figures, self.outputs).to_string(max_rows=_SHOWN, float_format="{:.3g}".format)
        legend = f"In {', '.join(self.inputs)}. Errors are on held-out rows, in standard deviations."
        return "\n".join([table, legend, *self.notes])


class _Choice(NamedTuple):
    """The terms for a set of outputs, and for the logarithms of those that span a decade, if any do."""

    plain: Selection
    logarithmic: Selection | None
    error: float  # the mean square held-out error, as a share of the variance

    @property
    def indices(self) -> Array:
        return np.vstack([self.plain.indices, *([self.logarithmic.indices] if self.logarithmic else [])])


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
    coefficients = np.zeros((len(indices), len(wanted)))
    error, logarithm = np.empty(len(wanted)), np.empty(len(wanted), bool)
    for block, owner, fit in zip(blocks, owners, fits, strict=True):
        own, error[block], logarithm[block] = fit
        rows = np.array([row_of[term.tobytes()] for term in selections[owner].indices])
        np.add.at(coefficients, np.ix_(rows, block), own)
    columns, used = learned.model.columns, coefficients.any(axis=1) | ~indices.any(axis=1)
    expansion = indices[used], coefficients[used], error, logarithm
    return Chaos(columns.labels(given), wanted.labels, *expansion, bases[best], (columns, given))


def _select(values: Array, bases: list[list[Recurrence]], points: Array) -> list[_Choice]:
    """For each basis, the terms for `values` (rows, k)."""
    logarithms, choices = np.log(values[:, _spans_a_decade(values)]), []
    for basis in bases:
        plain = select_terms(basis, points, values)
        choice = _Choice(plain, select_terms(basis, points, logarithms) if logarithms.size else None, plain.error)
        if choice.logarithmic:
            choice = choice._replace(error=float(np.mean(_expand(choice, basis, points, values)[1] ** 2)))
        choices.append(choice)
    return choices


def _fit(
    item: tuple[_Choice, Array], basis: list[Recurrence], points: Array, reader: BlockReader
) -> tuple[Array, Array, Array]:
    """The item holds a function's values (rows, 1), or else the indices of columns."""
    choice, source = item
    return _expand(choice, basis, points, source if source.ndim == 2 else reader(source)[0])


def _expand(choice: _Choice, basis: list[Recurrence], points: Array, values: Array) -> tuple[Array, Array, Array]:
    """For `values` (rows, k): coefficients along `choice.indices`, errors (k,), and where the logarithm won (k,)."""
    plain, misses = choice.plain.fit(basis, points, values)
    coefficients, errors = np.zeros((len(choice.indices), values.shape[1])), np.sqrt((misses**2).mean(axis=0))
    coefficients[: len(plain)], logarithm = plain, np.zeros(len(errors), bool)
    if choice.logarithmic and len(tried := np.flatnonzero(_spans_a_decade(values))):
        own, misses = choice.logarithmic.fit(basis, points, np.log(values[:, tried]))
        own_errors = np.sqrt(((values[:, tried] * np.expm1(np.minimum(misses, 50))) ** 2).mean(axis=0))
        logarithm[tried] = wins = own_errors < errors[tried]
        coefficients[:, logarithm] = np.vstack([0 * plain[:, logarithm], own[:, wins]])
        errors[logarithm] = own_errors[wins]
    return coefficients, errors / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf), logarithm


def _spans_a_decade(values: Array) -> Array:
    """(k,) whether each column of `values` (rows, k) is positive, and wide enough for a logarithm to matter."""
    return (values.min(axis=0) > 0) & (values.max(axis=0) > _WIDE_RATIO * values.min(axis=0))
