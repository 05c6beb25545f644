"""Where a job works until its output is whole, and what an earlier attempt at it left there."""

import errno
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plomdist.errors import PlomError, ResumableError
from plomdist.originals import Location, check_apart
from plomdist.storage.files import write_atomically
from plomdist.storage.staging import Identity, Recognise, StagingFolder, identity_file, partial_folder


@dataclass
class Workspace:
    """What a job sees of its staging folder."""

    out: Path
    once: Callable[..., Any]  # the engine's: under MPI only one rank touches the folder
    identity: Identity  # this and the next two are those of `EarlierWork`
    resumed: bool
    finished: bool

    @property
    def result(self) -> Path:
        """The file or folder that becomes `out`. The job creates it."""
        return partial_folder(self.out) / "result"

    @property
    def scratch(self) -> Path:
        """A folder for checkpoints and temporary files."""
        return partial_folder(self.out) / "scratch"

    def restart(self) -> None:
        """Begin `result` again, as an empty folder."""
        shutil.rmtree(self.result, ignore_errors=True)
        self.result.mkdir(exist_ok=True)  # a killed attempt's Dask workers may be finishing a task in it

    def reopen(self) -> None:
        """Go on although `out` is finished: the job adds to it."""
        self.finished = False

    def agree(self, **parts: Any) -> None:
        """Record what the job is made from, and refuse to continue one that was made from something else."""
        for name, value in json.loads(json.dumps(parts)).items():
            if self.identity.setdefault(name, value) != value:
                raise PlomError(f"Cannot resume {self.out}: {_difference(name, self.identity[name], value)}")
        if not self.finished:
            text = json.dumps(self.identity).encode()
            self.once(write_atomically, identity_file(self.out), text)


@contextmanager
def workspace(
    out: Location,
    once: Callable[..., Any],
    recognise: Recognise,
    *,
    resume: bool = False,
    overwrite: bool = False,
    adds_to: Identity | None = None,
    inputs: Iterable[Path] = (),
    marks: Sequence[str] = (),
) -> Iterator[Workspace]:
    """Work on `out`; leaving without an error commits `result`, unless the job was `finished` already.

    A refusal of the input leaves the disk as it was. Any other failure keeps the work for `resume`.
    An output that was made from just `adds_to` is part of the new one, so it needs no `overwrite`.
    `inputs` and `marks` are those of `check_apart`.
    """
    once(check_apart, out, list(inputs), marks)
    path = Path(out).expanduser().resolve()
    folder = StagingFolder(path, recognise)
    try:
        work = Workspace(path, once, *once(folder.open, resume, overwrite, adds_to))
        try:
            yield work
        except PlomError as error:
            if not work.resumed and (work.finished or not isinstance(error, ResumableError)):
                folder.discard()
            raise
        if not work.finished:
            once(folder.commit)
        elif not work.resumed:  # else the folder belongs to a later job, which adds to this one's result
            once(folder.discard)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise ResumableError(
                f"There is no room to write {path} ({error.strerror}). The work done so far is kept: "
                "free some space, then run again with --resume (resume=True)."
            ) from error
        folder.discard_if_unused()
        raise ResumableError(f"Cannot write {path}: {error}. Check the path and its permissions.") from error
    finally:
        folder.lock.release()


def _difference(name: str, before: Any, now: Any) -> str:
    """What has changed in one part of a job's identity, and the remedy."""
    remedy = "choose another output, or start again with --overwrite in place of --resume."
    changed = [key for key in now if now[key] != before.get(key)] if isinstance(now, dict) else []
    if any(key not in before for key in changed):
        return f"an earlier version of plomdist started it. Use that version, {remedy}"
    details = "".join(
        f"; the {key} differ" if key == "declarations" else f"; {key} was {before[key]}" for key in changed
    )
    return f"the {name} changed since it was started{details}. Restore the {name}, {remedy}"
