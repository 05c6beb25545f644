"""From the data to a `Fit`: a preview, two passes over all the columns, and then the law."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from plomdist import limits, progress
from plomdist.arrays import Array
from plomdist.data.readers import Dataset
from plomdist.engines import Engine
from plomdist.errors import NotFiniteError, PlomError
from plomdist.laws.generator import Generator, Recipe, check_law
from plomdist.laws.reduced.reduced_law import PaperSettings
from plomdist.laws.regression.covariance import spread_rows
from plomdist.originals import marks_of
from plomdist.reduction.blocks import cut_into_blocks, is_wide
from plomdist.reduction.declarations import Declarations
from plomdist.reduction.levels import Levels, find_levels, make_shaping
from plomdist.reduction.passes import Components, TallReduction, WideReduction
from plomdist.reduction.preview import Preview, previewed_columns
from plomdist.reduction.scalars import Scalars, some_of
from plomdist.reduction.shaping import Shaping
from plomdist.reduction.wild import BadValueError
from plomdist.results.fit import Fit, LawChoice, failure_among
from plomdist.results.plan import make_plan
from plomdist.storage.store import digest
from plomdist.storage.temporary import TemporaryFolder

_BASIS_IN_MEMORY = 1 << 27  # bytes
_PREVIEWED_ROWS = 1000


@dataclass(frozen=True)
class FitSettings:
    law: str
    paper: PaperSettings
    declarations: Declarations


class Fitting:
    """Making one is the first pass, which checks the data and gives their `fingerprint`. `finish` does the rest."""

    def __init__(self, dataset: Dataset, settings: FitSettings, pool: Engine, scratch: Callable[[], Path]) -> None:
        self.dataset, self.settings, self.pool, self.scratch = dataset, settings, pool, scratch
        _check_size(dataset.shape, settings.paper.n_basis)
        has_weights, has_suggested = dataset.weights is not None, dataset.suggested is not None
        has_failures = bool(dataset.columns.failure)
        check_law(settings.law, has_weights=has_weights, has_failures=has_failures, has_suggested=has_suggested)
        if dataset.suggested is not None and (drawn := np.sum(~dataset.suggested)) < limits.FEWEST_ROWS:
            raise PlomError(
                f"All but {drawn} runs are marked in the column `suggested`, and the inputs' law is learned from the "
                "others. Add the earlier runs, with 0 in that column; or drop it, to learn from all runs alike."
            )
        kind, blocks = (
            WideReduction if is_wide(dataset.source) else TallReduction,
            cut_into_blocks(dataset.source, pool, scratch),
        )
        self.reduction = kind(blocks, dataset.shape, settings.paper.pca_tol, pool)
        indices = previewed_columns(
            dataset.columns, blocks[0].span.stop if is_wide(dataset.source) else dataset.shape[1]
        )
        with self._naming_bad_values():
            rows = spread_rows(dataset.shape[0], _PREVIEWED_ROWS)
            preview = Preview(self.reduction.read_columns(indices, rows), rows, indices, dataset.columns)
            self.plan = pool.once(make_plan, preview, settings.law, settings.declarations, has_weights or has_suggested)
            self.table = self.reduction.read_columns(self.plan.lone, np.arange(dataset.shape[0]))
            self.plan.check_table(self.table, settings.declarations)
            self.fingerprint = digest(dataset.shape, self.reduction.accumulate(self.plan.cells))
        for by_row in (dataset.weights, dataset.suggested):
            self.fingerprint = self.fingerprint if by_row is None else digest(self.fingerprint, by_row)

    def finish(self, store: Path | None) -> Fit:
        """Without a `store`, a basis too large for memory goes to a temporary folder."""
        dataset, pool, temporary, declarations = (
            self.dataset,
            self.pool,
            TemporaryFolder(self.pool.once),
            self.settings.declarations,
        )

        def folder(n_components: int) -> Path | None:
            return store or (temporary() if 8 * dataset.shape[1] * n_components > _BASIS_IN_MEMORY else None)

        components = self.reduction.components(folder)
        basis, latent = components.basis, components.latent
        basis.temporary, table = temporary, self.table[:, np.isin(self.plan.lone, basis.scalars)]
        if not latent.size and not np.ptp(table, axis=0).any():
            raise PlomError("Every column is constant, so there is nothing to learn. Give rows that differ.")
        declarations.check_ranges(basis.summary[declarations.bounded], dataset.columns)
        declared = declarations.of_scalars(basis.scalars, dataset.columns)
        declared.check_orders(table, dataset.columns.labels(basis.scalars))
        coordinates = np.ascontiguousarray(np.hstack([table, latent]))
        recipe = Recipe(self.plan.law, declared, components.variances[: latent.shape[1]], self.settings.paper)
        recipe = replace(recipe, weights=dataset.weights, failure=failure_among(basis.scalars, dataset.columns))
        recipe = replace(recipe, suggested=dataset.suggested)
        if recipe.law == "reduced":
            progress.report("Diffusion maps", 0, 1)
            recipe = replace(recipe, diffusion=recipe.paper.diffusion(coordinates, pool))
            progress.report("Diffusion maps", 1, 1)
        generator = recipe.fit(coordinates, pool)
        shaping, notes = self._shaping(components, table, generator.scalars)
        choice = self._choice(generator, basis.scalars)
        return Fit(
            dataset.columns,
            coordinates,
            basis,
            components.variances,
            shaping,
            replace(recipe, law=choice.law),
            choice,
            [*dataset.notes, *generator.scalars.notes(dataset.columns.labels(basis.scalars)), *notes],
            dataset.origin,
            self.fingerprint,
            pool.once(marks_of, dataset.paths),
            generator,
        )

    def _shaping(self, components: Components, table: Array, scalars: Scalars) -> tuple[Shaping, list[str]]:
        """The bounds and levels of all columns, and notes on those of the cells."""
        basis, declarations, columns = components.basis, self.settings.declarations, self.dataset.columns
        latent, guessed = components.latent, self.plan.guessed(self.table, declarations)
        candidates = np.setdiff1d(components.maybe_discrete, np.r_[declarations.continuous, basis.scalars])
        distinct = len(np.unique(latent.round(6) + 0.0, axis=0)) if latent.shape[1] > 1 and len(candidates) else np.inf
        cells = Levels.joined(self.reduction.on_columns(find_levels, candidates, distinct))
        own = zip(table.T, basis.scalars, scalars.domains, strict=True)
        levels = [Levels.of_scalar(*entry) for entry in own if len(entry[2].levels) > 1 or entry[2].is_rounded]
        guessed = np.setdiff1d(guessed, cells.indices)
        declared = declarations.bounded[~np.isin(declarations.bounded, basis.scalars)]
        declared = declared[~self.plan.cells.keeps_bounds(declared, *declarations.bounds_of(declared))]
        bounds: list[Any] = [
            [(domain.low, domain.high) for domain in scalars.domains],
            declarations.bounds_of(declared).T,
        ]
        low, high = np.vstack([np.reshape(part, (-1, 2)) for part in (*bounds, [(0, np.inf)] * len(guessed))]).T
        shaping = make_shaping(
            (np.r_[basis.scalars, declared, guessed], low, high), Levels.joined([cells, *levels]), basis
        )
        lists = {
            "Discrete columns, which keep their kind of values (--continuous to prevent that)": cells.indices,
            "Guessed to keep their sign (--bounds NAME=: to prevent that)": guessed,
        }
        notes = [f"{text}: {some_of(columns.labels(at[:12]), len(at))}." for text, at in lists.items() if len(at)]
        return shaping, notes + self.plan.cells.notes()

    def _choice(self, generator: Generator, scalars: Array) -> LawChoice:
        law, free, declared = generator.law, generator.scalars.free, self.settings.declarations.inputs
        places = np.r_[free, len(scalars) + np.arange(max((group.max() + 1 for group in law.groups), default=0))]
        inputs = scalars[generator.scalars.columns_of(free[law.inputs])] if declared is None else declared
        groups = [places[group].tolist() for group in law.groups]
        weighed_by = [int(scalars[free[place]]) if place < len(free) else -1 for place in law.weighed_by]
        return LawChoice(law.name, self.plan.reason or generator.reason, inputs.tolist(), groups, weighed_by)

    @contextmanager
    def _naming_bad_values(self) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            kind = PlomError if np.isfinite(error.args[2]) else NotFiniteError
            raise kind(error.explain(self.dataset.columns.label(error.args[1]))) from None


def _check_size(shape: tuple[int, int], n_basis: int | None) -> None:
    n_rows, n_columns = shape
    if n_rows < limits.FEWEST_ROWS:
        raise PlomError(
            f"The data have too few rows: {n_rows}, and at least {limits.FEWEST_ROWS} are needed. Rows are samples: "
            "add some, or say if samples are stored as columns."
        )
    limits.refuse_over(
        limits.MOST_ROWS, n_rows, "rows", "Rows are samples. Transpose the data, or use a random subset."
    )
    limits.refuse_over(limits.MOST_COLUMNS, n_columns, "columns", "Coarsen the fields, or pick fewer.")
    limits.refuse_over(limits.MOST_SHORT_SIDE, min(shape), "or more of both rows and columns", "Use fewer of either.")
    if n_basis and n_basis > n_rows:
        raise PlomError(f"n_basis is {n_basis}, but the data have {n_rows} rows. Give at most that.")
