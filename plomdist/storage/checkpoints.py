"""The results of finished rounds of tasks, kept so that a resumed job can replay them."""

import io
import zipfile
from pathlib import Path

import numpy as np

from plomdist.arrays import Array
from plomdist.storage.files import write_atomically


def save_round(path: Path, signature: Array, results: dict[str, Array]) -> None:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, signature=signature, **results)
    write_atomically(path, archive.getbuffer())


def load_round(path: Path, signature: Array) -> dict[str, Array] | None:
    """The saved results, unless they are absent, damaged or of a different round.

    Signatures are compared loosely: another processor type rounds the steps between rounds differently.
    """
    try:
        with np.load(path, allow_pickle=False) as archive:
            results = dict(archive)
    except (OSError, ValueError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile):
        return None
    saved = results.pop("signature", np.empty(0))
    return results if saved.shape == signature.shape and np.allclose(saved, signature, rtol=1e-4) else None
