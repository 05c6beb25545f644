"""The results of finished rounds of tasks, kept so that a resumed job can replay them.

A file is a line of JSON, the arrays' bytes, and a CRC-32C of all that.
"""

import json
import time
from functools import reduce
from pathlib import Path

import google_crc32c
import numpy as np

from plomdist.arrays import Array
from plomdist.storage.files import write_atomically
from plomdist.version import __version__

_ALWAYS_SAVED_BYTES = 1 << 22
_SHARE_OF_TIME = 0.01


class Checkpoints:
    """A round that is not found is computed again, to the same bits. So large ones are passed over while
    writing has had its share of the time, as happens when the workers outrun the disk."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.started, self.spent = folder, time.monotonic(), 0.0

    def save(self, number: int, signature: Array, results: dict[str, Array]) -> None:
        start, size = time.monotonic(), sum(values.nbytes for values in results.values())
        if size <= _ALWAYS_SAVED_BYTES or self.spent <= _SHARE_OF_TIME * (start - self.started):
            _save_round(self._file(number), signature, results)
            self.spent += time.monotonic() - start

    def load(self, number: int, signature: Array) -> dict[str, Array] | None:
        return _load_round(self._file(number), signature)

    def _file(self, number: int) -> Path:
        return self.folder / f"round-{number}"


def _save_round(path: Path, signature: Array, results: dict[str, Array]) -> None:
    header = {
        "plomdist": __version__,
        "signature": signature.tolist(),
        "arrays": {name: (values.shape, values.dtype.str) for name, values in results.items()},
    }
    pieces = [
        json.dumps(header).encode() + b"\n",
        *(np.ascontiguousarray(values).reshape(-1).view(np.uint8) for values in results.values()),
    ]
    write_atomically(path, *pieces, reduce(google_crc32c.extend, pieces, 0).to_bytes(4, "little"))


def _load_round(path: Path, signature: Array) -> dict[str, Array] | None:
    """The saved results, unless they are absent, damaged or of a different round.

    Signatures are compared loosely: another processor type rounds the steps between rounds differently.
    """
    try:
        raw = path.read_bytes()
    except OSError:
        return None
    if len(raw) <= 4 or google_crc32c.value(raw[:-4]) != int.from_bytes(raw[-4:], "little"):
        return None
    offset = raw.index(b"\n") + 1
    header = json.loads(raw[:offset])
    if header["plomdist"] != __version__ or len(header["signature"]) != len(signature):
        return None
    if not np.allclose(header["signature"], signature, rtol=1e-4):
        return None
    results = {}
    for name, (shape, dtype) in header["arrays"].items():
        results[name] = np.ndarray(shape, dtype, raw, offset).copy()
        offset += results[name].nbytes
    return results
