"""The data cut into blocks along its long axis, however the input is chunked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers import Source
from plomdist.engines import Engine
from plomdist.errors import UnreachableError
from plomdist.storage.files import write_atomically

_BLOCK_NUMBERS = 1 << 20
_LARGEST_BLOCK_NUMBERS = 1 << 23


@dataclass
class Block:
    index: int
    span: slice  # of columns if the data are wide, else of rows
    read: Callable[[], Array]


def is_wide(source: Source) -> bool:
    return source.shape[1] > source.shape[0]


def cut_into_blocks(source: Source, pool: Engine, scratch: Callable[[], Path]) -> list[Block]:
    """Blocks of whole chunks. Chunks that run along the long axis, as a simulation writes them, would
    each be decoded once per block; those are first copied raw to `scratch`."""
    step = 1 if is_wide(source) else -1
    (short, long), (chunk_short, chunk_long) = source.shape[::step], source.chunks[::step]
    chunk_long = min(chunk_long, long)
    length = max(_BLOCK_NUMBERS // short, short)
    if chunk_long * short <= max(_LARGEST_BLOCK_NUMBERS, length * short):
        spans = slices(long, max(1, length // chunk_long) * chunk_long)
        windows = [source.window(*(slice(0, short), span)[::step]) for span in spans]
    else:
        lines = slices(short, max(1, _BLOCK_NUMBERS // (chunk_short * chunk_long)) * chunk_short)
        copy = _RawCopy(scratch(), lines, slices(long, chunk_long), step)
        pieces = [(across, along) for across in copy.lines for along in copy.runs]
        items = [(copy.file(*piece), source.window(*piece[::step])) for piece in pieces]
        pool.map(_copy_piece, items, step, label="Rechunking")
        spans = slices(long, length)
        windows = [partial(copy.read, span) for span in spans]
    return [Block(index, *pair) for index, pair in enumerate(zip(spans, windows, strict=True))]


def _copy_piece(item: tuple[Path, Callable[[], Array]], step: int) -> None:
    file, read = item
    write_atomically(file, np.ascontiguousarray(read() if step == 1 else read().T).data)


@dataclass
class _RawCopy:
    """The data with their long axis last, one raw file per piece."""

    folder: Path
    lines: list[slice]
    runs: list[slice]
    step: int

    def file(self, across: slice, along: slice) -> Path:
        return self.folder / f"input-{across.start}-{along.start}"

    def read(self, span: slice) -> Array:
        if not self.folder.is_dir():
            raise UnreachableError(f"{self.folder} cannot be found.")
        block = np.empty((self.lines[-1].stop, span.stop - span.start))
        for along in self.runs:
            start, stop = max(span.start, along.start), min(span.stop, along.stop)
            for across in self.lines if start < stop else []:
                with self.file(across, along).open("rb") as stream:
                    for line, values in enumerate(block[across, start - span.start : stop - span.start]):
                        stream.seek(8 * (line * (along.stop - along.start) + start - along.start))
                        if stream.readinto(values) != values.nbytes:
                            raise OSError(f"{stream.name} was cut short")
        return block if self.step == 1 else np.ascontiguousarray(block.T)
