"""Fitting as a job on a store, which a later attempt can continue; and writing a fit out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from plomdist import progress
from plomdist.data.readers import Dataset
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.originals import paths_of
from plomdist.results.fit import Fit
from plomdist.results.fitting import FitSettings, Fitting
from plomdist.results.provenance import environment, note_other_environment
from plomdist.results.records import fit_contents, read_fit
from plomdist.storage.store import Contents, digest, open_store, recognise_store, write_store
from plomdist.storage.temporary import TemporaryFolder
from plomdist.storage.workspace import Identity, Workspace, workspace

Location = str | os.PathLike[str]


@contextmanager
def open_job(
    store: Location | None,
    pool: Engine,
    resume: bool,
    overwrite: bool,
    adds_to: Identity | None = None,
    data: Any = None,
    marks: Sequence[str] = (),
) -> Iterator[Workspace | None]:
    """The workspace of `store`, which must lie apart from `data` and bear none of `marks`; None for a job in memory."""
    if store is None:
        if resume:
            raise PlomError("resume=True needs the checkpoints of an earlier run. Pass that run's `store`.")
        yield None
        return
    options: dict[str, Any] = {"resume": resume, "overwrite": overwrite, "adds_to": adds_to, "marks": marks}
    with workspace(store, pool.once, recognise_store, inputs=paths_of(data), **options) as work:
        note_other_environment(work)
        yield work


def fit_within(work: Workspace | None, dataset: Dataset, settings: FitSettings, pool: Engine) -> tuple[Fit, Identity]:
    """The fit, made now or by an earlier attempt, and what it was made from."""
    declarations = digest(*vars(settings.declarations).values())
    identity: Identity = {
        "model settings": {**asdict(settings.paper), "law": settings.law, "declarations": declarations}
    }
    if work:
        work.agree(**identity)  # before the data are read, which can take long
    fitting = Fitting(dataset, settings, pool, (lambda: work.scratch) if work else TemporaryFolder(pool.once))
    identity["data"] = digest(fitting.fingerprint, dataset.columns.to_json())
    if work is None:
        return fitting.finish(None), identity
    work.agree(**identity)
    if work.finished or (work.resumed and pool.once(_is_whole, work.result)):
        progress.report("The fit is done already")
        saved = work.out if work.finished else work.result
        return pool.everywhere(lambda: read_fit(open_store(saved))), identity
    pool.once(work.restart)
    fit = fitting.finish(work.result)
    pool.once(write_fit, work.result, fit, {"identity": identity}, {})
    return fit, identity


def write_fit(path: Path, fit: Fit, record: dict[str, Any], contents: Contents) -> None:
    """Write a store of `fit`, with further entries."""
    model, arrays = fit_contents(fit)
    write_store(path, {"written_by": environment(), "model": model, **record}, arrays | contents)


def _is_whole(path: Path) -> bool:
    try:
        open_store(path).verify()
    except PlomError:
        return False
    return True
