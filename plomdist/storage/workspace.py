"""Where a job works until its output is whole: `<out>.partial`, locked, and committed by one rename."""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from plomdist.errors import PlomError, ResumableError
from plomdist.originals import check_apart
from plomdist.storage.files import kept_both, move_if_free, stamp, write_atomically

Identity = dict[str, Any]
# What an existing output was made from ({} if that is unknown), or None if it is not ours to replace.
Recognise = Callable[[Path], Identity | None]

_LOCK_SECONDS = 1  # a killed job takes a moment to let go
_ENTRIES = {"plomdist.lock", "job", "result", "scratch", "replaced"}
_ZARR_FILE = re.compile(r"zarr\.json|c|\d+|\.DS_Store|\.nfs\w+")


def partial_folder(out: Path) -> Path:
    return out.with_name(out.name + ".partial")


@dataclass
class Workspace:
    out: Path
    once: Callable[..., Any]  # the engine's: under MPI only one rank touches the folder
    identity: Identity  # what the job is made from, so far as earlier attempts recorded it
    resumed: bool  # whether an earlier attempt left work here
    finished: bool  # whether `out` already holds this job's result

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
                before = self.identity[name]
                changed = [key for key in value if value[key] != before.get(key)] if type(value) is dict else []
                raise PlomError(
                    f"Cannot resume {self.out}: the {name} changed since it was started"
                    f"{''.join(f'; {key} was {before.get(key)}' for key in changed)}. Restore the {name}, "
                    "choose another output, or start again with --overwrite in place of --resume."
                )
        if not self.finished:
            text = json.dumps(self.identity).encode()
            self.once(write_atomically, partial_folder(self.out) / "job" / "identity.json", text)


@contextmanager
def workspace(
    out: str | os.PathLike[str],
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
    folder = _Folder(path, recognise)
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


class _Folder:
    def __init__(self, out: Path, recognise: Recognise) -> None:
        self.out, self.path, self.recognise = out, partial_folder(out), recognise
        # The fallback is a marker file, which would outlive a killed job.
        self.lock = FileLock(self.path / "plomdist.lock", timeout=_LOCK_SECONDS, fallback_to_soft=False)
        self.permission = self.path / "job" / "overwrite"  # the stamp of the output that this job may replace
        self.found = ""  # the stamp of `out` when the job began
        self.new_parents: list[Path] = []

    def open(self, resume: bool, overwrite: bool, adds_to: Identity | None) -> tuple[Identity, bool, bool]:
        """A workspace's `identity`, `resumed` and `finished`."""
        self._acquire()
        if (self.path / "replaced").exists() and not self.out.exists():
            (self.path / "replaced").rename(self.out)  # a commit died between its two renames
        _remove(self.path / "replaced")
        self.found = stamp(self.out)
        started = _read_identity(self.path / "job" / "identity.json")
        replacing = resume and self.permission.exists() and self.permission.read_text() == self.found
        try:
            if self.out.exists() and not _is_empty_folder(self.out):
                existing = self._existing()
                if existing is None:
                    raise PlomError(
                        f"{self.out} exists and is not plomdist's own output, or holds other files, so it is "
                        "never replaced. Move it, or choose another output."
                    )
                if resume and existing and not replacing:
                    if started is None or started == existing:
                        self._reset()
                        return existing, False, True
                    if existing.items() <= started.items():
                        return started, True, True
                if not (overwrite or replacing or (existing and existing == adds_to)):
                    raise PlomError(f"{self.out} exists. Choose another output, or pass --overwrite (overwrite=True).")
        except PlomError:
            self.discard_if_unused()
            raise
        if started is not None and not (resume or overwrite):
            raise PlomError(
                f"{self.out} was started and not finished. Continue it with --resume (resume=True), or start "
                "again with --overwrite (overwrite=True)."
            )
        if started is None or not resume:
            started = None
            self._reset()
        if overwrite or replacing:
            self.permission.write_text(self.found)
        return started or {}, started is not None, False

    def commit(self) -> None:
        result, replaced = self.path / "result", self.path / "replaced"
        if self.out.exists():
            for file in [result, *result.rglob("*")]:  # the old result goes only once the new one is on disk
                if file.is_file():
                    _flush(file)
            if stamp(self.out) == self.found and self._existing() is not None:
                self.out.rename(replaced)
        conflict = None if move_if_free(result, self.out) else kept_both(result, self.out)
        self.permission.unlink(missing_ok=True)
        if replaced.exists():  # half deleted, it must not be mistaken for a result to put back
            replaced.rename(self.path / "scratch" / "replaced")
        self.discard()
        if conflict:
            raise conflict

    def _existing(self) -> Identity | None:
        """What `out` was made from; None if any part of it is not ours."""
        identity = self.recognise(self.out)
        files = (name for _, _, names in os.walk(self.out) for name in names)
        return identity if identity is not None and all(map(_ZARR_FILE.fullmatch, files)) else None

    def discard_if_unused(self) -> None:
        if self.lock.is_locked and not (self.path / "job" / "identity.json").exists():
            self.discard()

    def discard(self) -> None:
        """Remove the folder. Only the process that holds the lock does."""
        if self.lock.is_locked:
            with suppress(OSError):  # a worker may still be finishing a cancelled task
                self._clear()
                (self.path / "plomdist.lock").unlink(missing_ok=True)
                self.lock.release()
                for folder in [self.path, *self.new_parents]:
                    folder.rmdir()

    def _acquire(self) -> None:
        if not self._is_ours():
            raise PlomError(f"{self.path} is in the way and is not plomdist's. Move it, or choose another output.")
        self.new_parents = [parent for parent in self.out.parents if not parent.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self.lock.acquire()
        except Timeout:
            raise PlomError(f"Another job is writing {self.out}. Wait for it, or choose another output.") from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            if not (self.path / "job").exists():
                shutil.rmtree(self.path, ignore_errors=True)
            raise PlomError(
                f"The disk of {self.out} cannot lock files, so two jobs could mix their results. Choose "
                "another disk, or have it mounted with the option flock."
            ) from None

    def _reset(self) -> None:
        self._clear()
        for name in ("scratch", "job"):
            (self.path / name).mkdir(exist_ok=True)

    def _clear(self) -> None:
        """The identity goes first: without it, what is left is never taken for work to continue."""
        for name in ("job/identity.json", "job", "result", "scratch"):
            _remove(self.path / name)
        if self.out.exists():
            _remove(self.path / "replaced")

    def _is_ours(self) -> bool:
        try:
            names = set(os.listdir(self.path)) - {".DS_Store"}
        except FileNotFoundError:
            return True
        except NotADirectoryError:
            return not self.path.exists()
        names = {name for name in names if not name.startswith(".nfs")}  # deleted, but still open somewhere
        return not names or (names <= _ENTRIES and bool(names & {"plomdist.lock", "job"}))


def _remove(entry: Path) -> None:
    if entry.is_dir():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


def _flush(file: Path) -> None:
    with file.open("r+b" if os.name == "nt" else "rb") as stream:
        os.fsync(stream.fileno())


def _read_identity(path: Path) -> Identity | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not os.listdir(path)
