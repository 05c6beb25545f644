"""The folder `<out>.partial`, where an output is built under a lock and from which one rename commits it.

It holds `result`, which becomes the output; `scratch`; `job`, with what the job is made from; the lock; and, for
a moment during a commit, the output that is being `replaced`.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from plomdist.errors import PlomError
from plomdist.storage.files import kept_both, move_if_free, stamp

Identity = dict[str, Any]
# What an existing output was made from ({} if that is unknown), or None if it is not ours to replace.
Recognise = Callable[[Path], Identity | None]

_LOCK_SECONDS = 1  # a killed job takes a moment to let go
_ENTRIES = {"plomdist.lock", "job", "result", "scratch", "replaced"}
_ZARR_FILE = re.compile(r"zarr\.json|c|\d+")
_LITTER = re.compile(r"\.DS_Store|\.nfs\w+")  # of macOS's Finder, and of files that were deleted while open


def partial_folder(out: Path) -> Path:
    return out.with_name(out.name + ".partial")


def identity_file(out: Path) -> Path:
    return partial_folder(out) / "job" / "identity.json"


class EarlierWork(NamedTuple):
    identity: Identity  # what the job is made from, so far as earlier attempts recorded it
    resumed: bool  # whether an earlier attempt left work in the folder
    finished: bool  # whether the output is there already


class StagingFolder:
    """Under MPI, only one rank calls its methods."""

    def __init__(self, out: Path, recognise: Recognise) -> None:
        self.out, self.path, self._recognise = out, partial_folder(out), recognise
        # The fallback is a marker file, which would outlive a killed job.
        self.lock = FileLock(self.path / "plomdist.lock", timeout=_LOCK_SECONDS, fallback_to_soft=False)
        self._replaced = self.path / "replaced"
        self._permission = self.path / "job" / "overwrite"  # the stamp of the output that a resumed job may replace
        self._stamp = ""  # of the output, when the job began
        self._new_parents: list[Path] = []

    def open(self, resume: bool, overwrite: bool, adds_to: Identity | None) -> EarlierWork:
        """Take the lock, and decide whether the job starts, continues, is finished, or is refused."""
        self._acquire()
        if self._replaced.exists() and not self.out.exists():
            self._replaced.rename(self.out)  # a commit died between its two renames
        _remove(self._replaced)
        self._stamp = stamp(self.out)
        started = _read_identity(identity_file(self.out))
        replacing = resume and self._permission.exists() and self._permission.read_text() == self._stamp

        if self.out.is_file() or (self.out.exists() and os.listdir(self.out)):
            existing = self._made_from()
            if existing is None:
                raise self._refusal(
                    "exists and is not plomdist's own output, or holds other files, so it is never replaced. "
                    "Move it, or choose another output."
                )
            if resume and existing and not replacing:
                if started is None or started == existing:
                    self._reset()
                    return EarlierWork(existing, resumed=False, finished=True)
                if existing.items() <= started.items():  # a fit is finished, and its sampling was started
                    return EarlierWork(started, resumed=True, finished=True)
            if not (overwrite or replacing or (existing and existing == adds_to)):
                raise self._refusal("exists. Choose another output, or pass --overwrite (overwrite=True).")
        if started is not None and not (resume or overwrite):
            raise self._refusal(
                "was started and not finished. Continue it with --resume (resume=True), or start again with "
                "--overwrite (overwrite=True)."
            )
        if started is None or not resume:
            started = None
            self._reset()
        if overwrite:
            self._permission.write_text(self._stamp)
        return EarlierWork(started or {}, resumed=started is not None, finished=False)

    def commit(self) -> None:
        """Make `result` the output. It replaces only the very output that `open` found."""
        result = self.path / "result"
        if self.out.exists():
            for file in filter(Path.is_file, [result, *result.rglob("*")]):
                _flush(file)  # the old result goes only once the new one is on disk
            if stamp(self.out) == self._stamp and self._made_from() is not None:
                self.out.rename(self._replaced)
        conflict = None if move_if_free(result, self.out) else kept_both(result, self.out)
        self._permission.unlink(missing_ok=True)
        if self._replaced.exists():  # half deleted, it must not be mistaken for a result to put back
            self._replaced.rename(self.path / "scratch" / "replaced")
        self.discard()
        if conflict:
            raise conflict

    def discard(self) -> None:
        """Remove the folder. Only the process that holds the lock does."""
        if self.lock.is_locked:
            with suppress(OSError):  # a worker may still be finishing a cancelled task
                self._clear()
                (self.path / "plomdist.lock").unlink(missing_ok=True)
                self.lock.release()
                for folder in [self.path, *self._new_parents]:
                    folder.rmdir()

    def discard_if_unused(self) -> None:
        if self.lock.is_locked and not identity_file(self.out).exists():
            self.discard()

    def _refusal(self, cause: str) -> PlomError:
        self.discard_if_unused()
        return PlomError(f"{self.out} {cause}")

    def _made_from(self) -> Identity | None:
        """What the existing output was made from; None if any part of it is not ours."""
        identity = self._recognise(self.out)
        files = (name for _, _, names in os.walk(self.out) for name in names if not _LITTER.fullmatch(name))
        return identity if identity is not None and all(map(_ZARR_FILE.fullmatch, files)) else None

    def _acquire(self) -> None:
        if not self._is_ours():
            raise PlomError(f"{self.path} is in the way and is not plomdist's. Move it, or choose another output.")
        self._new_parents = [parent for parent in self.out.parents if not parent.exists()]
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

    def _is_ours(self) -> bool:
        try:
            names = {name for name in os.listdir(self.path) if not _LITTER.fullmatch(name)}
        except (FileNotFoundError, NotADirectoryError):
            return not self.path.exists()
        return not names or (names <= _ENTRIES and bool(names & {"plomdist.lock", "job"}))

    def _reset(self) -> None:
        self._clear()
        for name in ("scratch", "job"):
            (self.path / name).mkdir(exist_ok=True)

    def _clear(self) -> None:
        _remove(identity_file(self.out))  # first: without it, what is left is never taken for work to continue
        for name in ("job", "result", "scratch"):
            _remove(self.path / name)
        if self.out.exists():
            _remove(self._replaced)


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
