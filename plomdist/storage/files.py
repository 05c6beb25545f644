"""Files that appear whole or not at all."""

import uuid
from pathlib import Path
from typing import Any

from plomdist.errors import UnreachableError


def write_atomically(path: Path, *pieces: Any) -> None:
    """Write buffers to `path`. A killed or repeated writer cannot leave half a file there."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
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
