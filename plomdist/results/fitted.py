"""What a model knows once it is fitted."""

from typing import Any

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.errors import PlomError
from plomdist.reduction.basis import Basis
from plomdist.results.fit import Fit
from plomdist.results.markup import card, paragraphs, table
from plomdist.results.rebuilding import training_rows


class _NotFittedError(PlomError, AttributeError):
    pass


class Fitted:
    """The attributes that `PLoM.fit` sets."""

    balance: bool
    n_basis: int | None

    def __init__(self) -> None:
        self._fit: Fit | None = None
        self._identity: dict[str, Any] = {}

    @property
    def fitted(self) -> Fit:
        if self._fit is None:
            raise _NotFittedError("The model is not fitted yet. Call fit(data) first.")
        return self._fit

    @property
    def n_components_(self) -> int:
        """ν, the number of principal components."""
        return self.fitted.latent.shape[1]

    @property
    def n_basis_(self) -> int:
        """m, the number of diffusion-maps vectors."""
        return self.fitted.diffusion.size

    @property
    def epsilon_(self) -> float:
        return self.fitted.diffusion.epsilon

    @property
    def latent_(self) -> Array:
        """η, the training rows in whitened principal coordinates, (N, ν)."""
        return self.fitted.latent

    @property
    def pca_variances_(self) -> Array:
        """The scaled data's variance along each principal component, those left out too."""
        return self.fitted.variances

    @property
    def diffusion_values_(self) -> Array:
        """The transition matrix's leading eigenvalues."""
        return self.fitted.diffusion.eigenvalues

    @property
    def notes(self) -> list[str]:
        """What was left out of the data, and which columns are discrete."""
        return self.fitted.notes

    @property
    def columns(self) -> Columns:
        return self.fitted.columns

    @property
    def basis(self) -> Basis:
        return self.fitted.basis

    def training_rows(self, columns: Any = None) -> Array:
        """The data, (N, columns), rebuilt from the basis: exact but for what `pca_tol` left out."""
        return training_rows(self.fitted, self.columns.resolve(columns))

    def _repr_html_(self) -> str:
        if not hasattr(self, "fitted"):
            return card(repr(self), paragraphs("Not fitted yet: call fit(data)."))
        facts = [
            ("Principal components, ν", self.n_components_),
            ("Diffusion-maps vectors, m", self.n_basis_),
            ("Diffusion-maps scale, ε", self.epsilon_),
            ("Balanced", "yes" if self.balance else "no"),
        ]
        title = f"PLoM, fitted to {len(self.latent_):,} rows of {len(self.columns):,} columns"
        return card(title, table(facts), paragraphs(*self.notes))
