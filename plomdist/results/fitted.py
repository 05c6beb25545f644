"""What a model knows once it is fitted."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from plomdist import limits
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.reduced.diffusion import DiffusionBasis
from plomdist.reduction.basis import Basis
from plomdist.reduction.expansion import rebuild
from plomdist.results.fit import Fit
from plomdist.results.markup import card, paragraphs, table


class _NotFittedError(PlomError, AttributeError):
    pass


class Fitted:
    """The attributes that `PLoM.fit` sets."""

    def __init__(self) -> None:
        self._fit: Fit | None = None
        self._identity: dict[str, Any] = {}
        self._diffusion: DiffusionBasis | None = None

    @property
    def fitted(self) -> Fit:
        """All that sampling needs. It raises a PlomError before `fit`."""
        if self._fit is None:
            raise _NotFittedError("The model is not fitted yet. Call fit(data) first.")
        return self._fit

    @property
    def law_(self) -> str:
        """The law that was chosen: "regression", "kernels" or "reduced"."""
        return self.fitted.choice.law

    @property
    def reason_(self) -> str:
        """Why it was."""
        return self.fitted.choice.reason

    @property
    def inputs_(self) -> Array:
        """The indices of the columns that were declared or found to be the simulator's inputs."""
        return np.array(self.fitted.choice.inputs, np.int64)

    @property
    def groups_(self) -> list[list[str]]:
        """The partition: inputs, residuals of outputs and components of fields that are drawn together."""
        fit = self.fitted
        names = fit.columns.labels(fit.basis.scalars) + [f"component {k + 1}" for k in range(len(fit.recipe.variances))]
        return [[names[place] for place in group] for group in fit.choice.groups]

    @property
    def n_rows_(self) -> int:
        """N, the number of training rows."""
        return len(self.fitted.coordinates)

    @property
    def weights_(self) -> Array | None:
        """(N,), the training rows' weights, with a mean of 1; None if they have none."""
        return self.fitted.recipe.weights

    @property
    def suggested_(self) -> Array:
        """(N,), True for the training rows that were marked as suggested, which say nothing of the inputs' law."""
        marks = self.fitted.recipe.suggested
        return np.zeros(self.n_rows_, bool) if marks is None else marks

    @property
    def n_components_(self) -> int:
        """ν, the number of principal components."""
        return self.latent_.shape[1]

    @property
    def n_basis_(self) -> int:
        """m, the number of diffusion-maps vectors of the papers' law."""
        return self._diffusion_basis().size

    @property
    def epsilon_(self) -> float:
        """ε, the scale of its diffusion maps."""
        return self._diffusion_basis().epsilon

    @property
    def diffusion_values_(self) -> Array:
        """Their transition matrix's leading eigenvalues."""
        return self._diffusion_basis().eigenvalues

    @property
    def latent_(self) -> Array:
        """η, the training rows in whitened principal coordinates, (N, ν)."""
        return self.fitted.whitening.apply(self.fitted.coordinates)

    @property
    def pca_variances_(self) -> Array:
        """The scaled data's variance along each principal component, those left out too."""
        return self.fitted.whitening.variances if len(self.basis.scalars) else self.fitted.variances

    @property
    def notes(self) -> list[str]:
        """What was left out of the data, and what was inferred of its columns."""
        return self.fitted.notes

    @property
    def columns(self) -> Columns:
        """The columns' names, fields and categories."""
        return self.fitted.columns

    @property
    def basis(self) -> Basis:
        """The map from coordinates back to the user's columns."""
        return self.fitted.basis

    def training_rows(self, columns: Any = None) -> Array:
        """The data, (N, columns), rebuilt from the basis: exact but for what `pca_tol` left out."""
        fit, indices = self.fitted, self.columns.resolve(columns)
        size = 8 * sum(fit.coordinates.shape) * len(indices)
        limits.require_memory(size, f"{len(indices):,} columns of the data", "Pick fewer.")
        values = rebuild(fit.coordinates, fit.basis.take(indices), fit.shaping, indices)
        return fit.absent(indices).blanked(values, fit.coordinates)

    def training_summary(self, columns: Any = None) -> Array:
        """(columns, 4): the data's mean, std, minimum and maximum, under their weights and where they have values."""
        indices = self.columns.resolve(columns)
        summary = np.array(self.basis.summary[indices])
        weights = ~self.suggested_ * (1.0 if self.weights_ is None else self.weights_)
        stale = np.flatnonzero((summary[:, 1] > 0) & ((weights != 1).any() or bool(self.columns.failure)))
        for part in slices(len(stale), (1 << 22) // self.n_rows_):
            values = self.training_rows(indices[stale[part]])
            shares = weights[:, None] * ~np.isnan(values)
            shares /= shares.sum(axis=0)
            mean = np.nansum(shares * values, axis=0)
            variance = np.nansum(shares * (values - mean) ** 2, axis=0) / (1 - (shares**2).sum(axis=0))
            summary[stale[part], :2] = np.column_stack([mean, np.sqrt(variance)])
        summary[self.columns.masked(indices)] = np.nan
        return summary

    def with_rows(self, rows: Array, *, weighted: bool = True) -> Self:
        """A view that has only these training rows. It is for reading, not for sampling."""
        view, fit = copy.copy(self), self.fitted
        weights = self.weights_[rows] if weighted and self.weights_ is not None else None
        suggested = self.suggested_[rows] if self.suggested_[rows].any() else None
        recipe = replace(fit.recipe, weights=weights, suggested=suggested)
        view._fit = replace(fit, coordinates=fit.coordinates[rows], recipe=recipe)
        view._fit.whitening = fit.whitening
        return view

    def _diffusion_basis(self) -> DiffusionBasis:
        """Another law needs none, so there it is found when first asked for."""
        if not (known := self.fitted.recipe.diffusion or self._diffusion):
            with open_engine() as pool:
                self._diffusion = known = self.fitted.recipe.paper.diffusion(self.latent_, pool)
        return known

    def _repr_html_(self) -> str:
        if not hasattr(self, "fitted"):
            return card(repr(self), paragraphs("Not fitted yet: call fit(data)."))
        facts = [
            ("Law", f"{self.law_}: {self.reason_}"),
            ("Inputs", ", ".join(self.columns.labels(self.inputs_[:20])) or "none"),
            ("Independent groups", len(self.groups_)),
            ("Principal components, ν", self.n_components_),
        ]
        title = f"PLoM, fitted to {self.n_rows_:,} rows of {len(self.columns):,} columns"
        return card(title, table(facts), paragraphs(*self.notes))
