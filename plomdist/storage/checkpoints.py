"""The results of finished rounds of tasks, kept so that a resumed job can replay them.

A file is a line of JSON, the arrays' bytes, and a CRC-32C of all that.
"""

import json
from functools import reduce
from pathlib import Path

import google_crc32c
import numpy as np

from plomdist.arrays import Array
from plomdist.storage.files import write_atomically
from plomdist.version import __version__


def save_round(path: Path, signature: Array, results: dict[str, Array]) -> None:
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


def load_round(path: Path, signature: Array) -> dict[str, Array] | None:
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
