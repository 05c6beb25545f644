"""The result of sampling, with all that can be asked of it."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plomdist.analysis.conditional.failures import FailingConditional, may_fail
from plomdist.analysis.conditional.given import Conditional
from plomdist.analysis.conditional.points import given_columns
from plomdist.analysis.quality.verdict import Quality
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.results.jobs import write_fit
from plomdist.results.markup import card, paragraphs, table
from plomdist.results.records import read_samples, sample_contents
from plomdist.results.samples import Samples
from plomdist.storage.export.writing import export_samples
from plomdist.storage.store import Store, open_store, recognise_store
from plomdist.storage.workspace import workspace

if TYPE_CHECKING:
    import pandas as pd

    from plomdist.analysis.chaos.surrogate import Chaos
    from plomdist.analysis.sensitivity.indices import Sensitivity

_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 8


class Learned(Samples):
    """Samples, and the `PLoM` that drew them.

    Columns go by name, pattern or 0-based index; rows by index, slice or mask. Values are in the data's units.
    """

    model: Any

    @classmethod
    def from_store(cls, store: Store, model: Any, once: Callable[..., Any] | None = None) -> "Learned":
        """The samples in an open store. Use `plomdist.load` for a path."""
        identity = {name: store.record["identity"][name] for name in ("sampling settings", "constraints")}
        return cls(model, *read_samples(store, model.fitted.shaping), identity, once)

    @cached_property
    def quality(self) -> Quality:
        """Whether to trust the samples: checks against held-out rows and the data, and a verdict."""
        with open_engine():  # for its one BLAS thread: many small products crawl on a busy machine
            return Quality.of(self)

    def given(self, columns: Any, points: Any, **options: Any) -> Conditional:
        """The conditional law of the other columns, at each row of `points`, (P, len(columns))."""
        if may_fail(self, given_columns(self.model.columns, columns)):
            return FailingConditional(self, columns, points, **options)
        return Conditional(self.survivors, columns, points, **options)

    def sensitivity(
        self, outputs: Any = None, inputs: Any = None, *, tuning: str = "auto", seed: int = 0, engine: Any = None
    ) -> "Sensitivity":
        """First-order and total Sobol indices, (outputs, inputs), with their errors.

        outputs: columns, or a `Derived` function of columns; None means all but the inputs.
        inputs: by default, `model.inputs_`.
        tuning: as for `given`. "shared" is far faster for the cells of a curve or a small field.
        """
        from plomdist.analysis.sensitivity.indices import sensitivity

        return sensitivity(self, outputs, inputs, tuning, seed, engine)

    def chaos(self, outputs: Any = None, inputs: Any = None, *, engine: Any = None) -> "Chaos":
        """A polynomial surrogate whose terms are chosen on held-out rows. Columns are named as for `sensitivity`."""
        from plomdist.analysis.chaos.surrogate import chaos

        return chaos(self, outputs, inputs, engine)

    def suggest(
        self, count: int, outputs: Any = None, inputs: Any = None, *, seed: int = 0, engine: Any = None
    ) -> "pd.DataFrame":
        """The `count` inputs whose simulation would most reduce the errors of `outputs`, the most useful first.

        The table's last column, `suggested`, marks the runs. Keep it in the data, with 0 for other runs: the next
        fit then learns the outputs from the marked runs, but not how likely their inputs are.
        """
        from plomdist.analysis.suggestion.next_runs import suggest

        return suggest(self, count, outputs, inputs, seed, engine)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False, engine: Any = None) -> None:
        """Write a self-contained store.

        Every rank calls this if the samples were drawn under MPI, or if `engine` is a communicator.
        """
        if Path(path).suffix.lower() in (".csv", ".npy", ".parquet", ".xlsx"):
            raise PlomError(f"save writes a zarr store, which {path} does not name. For that format, use export.")
        with open_engine(engine) as pool:
            once = self._once if self._once and engine is None else pool.once
        options: dict[str, Any] = {"adds_to": self.model._identity, "marks": self.model.fitted.data_marks}
        with workspace(path, once, recognise_store, overwrite=overwrite, **options) as work:
            once(self.write, work.result)
            once(lambda: open_store(work.result).verify())  # before it replaces anything

    def export(
        self,
        path: str | os.PathLike[str],
        columns: Any = None,
        rows: Any = None,
        engine: Any = None,
        *,
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        """Expand the samples into a file whose suffix gives its format: zarr, npy, csv, parquet or xlsx."""
        described, picked = self.model.columns, self._rows(rows)
        options: dict[str, Any] = {"fingerprint": self.fingerprint, "overwrite": overwrite, "resume": resume}
        options["marks"] = self.model.fitted.data_marks
        with open_engine(engine) as pool:
            indices = described.resolve(columns)
            export_samples(pool, picked, lambda own: self.expander(own).loaded, described, indices, path, **options)

    def write(self, path: Path) -> None:
        """Write the store's files into `path`, with no lock or check. Use `save`."""
        record = {"identity": self.model._identity | self._identity, "diagnostics": self.diagnostics.to_json()}
        write_fit(
            path, self.model.fitted, record, sample_contents(self.coordinates.source, self.shaping, self.diagnostics)
        )

    def _repr_html_(self) -> str:
        count, width = self.shape
        shown = range(min(width, _COLUMNS_SHOWN))
        more = ["…"] * (width > len(shown))
        rows = [[*row, *more] for row in self.to_numpy(shown, slice(_ROWS_SHOWN)).tolist()]
        return card(
            f"{count:,} samples of {width:,} columns, learned from {self.model.n_rows_:,} rows",
            self.diagnostics.state_html(),
            table(rows, [*self.model.columns.labels(shown), *more]),
            paragraphs(f"{Quality.CAVEAT} See .quality for whether to trust them."),
        )
