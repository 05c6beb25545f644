"""Files that appear whole or not at all, and that replace only what the user agreed to lose."""

import errno
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plomdist.errors import PlomError, UnreachableError
from plomdist.originals import Location, check_apart


class Destination(os.PathLike[str]):
    """A file that a job will write. Make this before the work, so that a refusal costs none.

    `inputs` and `marks` are those of `check_apart`.
    """

    def __init__(self, out: Location, overwrite: bool, inputs: Iterable[Path] = (), marks: Sequence[str] = ()) -> None:
        check_apart(out, inputs, marks)
        self.name, self.path = os.fspath(out), Path(os.path.realpath(os.path.expanduser(out)))
        self._replaceable = stamp(self.path)
        if os.path.isdir(self.path):
            raise PlomError(f"{out} is a folder, which a file never replaces. Choose another output.")
        if self._replaceable and not overwrite:
            raise PlomError(
                f"{out} exists already. Choose another output, or replace it with --overwrite (overwrite=True)."
            )

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to, which becomes the destination when the block ends without an error."""
        draft = _draft_of(self.path)
        try:
            yield draft
            if self._replaceable and stamp(self.path) == self._replaceable:
                draft.replace(self.path)
            elif not move_if_free(draft, self.path):
                raise kept_both(draft, self.path)
        except OSError as error:
            raise PlomError(
                f"Cannot write {self}: {error.strerror}. Check the path, its permissions and the free space."
            ) from error
        finally:
            if os.path.exists(draft):
                draft.unlink()


def stamp(path: Path) -> str:
    """Changes when the file, or the zarr store, at `path` is written or replaced. Empty if there is none."""
    try:
        status = (path / "zarr.json" if path.is_dir() else path).stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def move_if_free(source: Path, target: Path) -> bool:
    """Rename `source`, unless `target` exists and is more than an empty folder."""
    try:
        if target.is_dir():
            target.rmdir()
        if os.path.lexists(target):
            return False
        source.rename(target)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
            raise
        return False
    return True


def kept_both(result: Path, out: Path) -> PlomError:
    """Move `result` to a free name beside `out`, and return the error that says so."""
    names = (out.with_stem(f"{out.stem}-{number}") for number in itertools.count(1))
    spare = next(name for name in names if not os.path.lexists(name) and move_if_free(result, name))
    return PlomError(f"Something else wrote {out} while this job ran, and it is kept. The result is in {spare}.")


def write_atomically(path: Path, *pieces: Any) -> None:
    """Write buffers to `path`. A killed or repeated writer cannot leave half a file there."""
    draft = _draft_of(path)
    try:
        with draft.open("wb") as stream:
            stream.writelines(pieces)
        draft.replace(path)
    except FileNotFoundError:
        raise UnreachableError(f"{path.parent} cannot be found.") from None
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def remove_drafts(folder: Path) -> None:
    """Remove what killed writers left."""
    for draft in folder.rglob(".*.draft"):
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.draft")
