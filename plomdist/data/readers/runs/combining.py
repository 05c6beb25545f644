"""Several inputs as one data set: runs are stacked as rows, and the rest is joined side by side."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from plomdist.data.readers.containers import in_memory
from plomdist.data.readers.dataset import Dataset, Options, join
from plomdist.data.readers.formats import DATA_ENDINGS, is_parquet, is_text_file, open_one, package_of
from plomdist.data.readers.refusals import NoNumbersError, listed, option
from plomdist.data.readers.runs import run_names
from plomdist.data.readers.runs.pairing import paired
from plomdist.data.readers.runs.stacking import Stacked, stack
from plomdist.errors import PlomError

_MANY = 10  # so many inputs that are alike are runs, unless the other inputs say otherwise
_FEW_ARRAYS = 3  # so few arrays in a list are always joined

Named = tuple[Dataset, str | None]  # and what to call it, if it is a bare array


def open_data(data: Any, options: Options) -> Dataset:
    """Everything that `data` holds, with no column left out yet."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Mapping) and not package_of(data):
        pieces = [open_data(item, options).called(str(name), prefix=True) for name, item in data.items()]
        return join(paired(pieces, options.missing))
    if isinstance(data, str | os.PathLike):
        data = [data]
    if not isinstance(data, list | tuple) or all(map(in_memory.is_row, data)):
        return open_one(data, options)
    if all(isinstance(item, str) for item in data) and len(set(data)) < len(data) and not os.path.exists(data[0]):
        return open_one(data, options)  # the words of a category, not paths
    found = _open_list(data, options)
    return found[0][0] if len(found) == 1 else join(_named(found, options))


def _open_list(items: Sequence[Any], options: Options) -> list[Named]:
    items = [_located(item) if isinstance(item, str | os.PathLike) else item for item in items]
    alike = [] if options.join else _alike(items, options)
    grouped = {place for group in alike for place in group}
    paths = {item for item in items if isinstance(item, str)}
    found = {place: _open_item(item, options, paths) for place, item in enumerate(items) if place not in grouped}
    counts = [piece.shape[0] for own in found.values() for piece, _ in own]
    for group in alike:
        members = [items[place] for place in group]
        if options.stack or _are_runs(members, counts, options):
            found[min(group)] = [(_stacked(members, options), None)]
        else:
            found |= {place: _open_item(items[place], options) for place in group}
    return [pair for place in sorted(found) for pair in found[place]]


def _located(item: Any) -> str:
    text = os.fspath(item)
    if "://" in text:
        return text
    path = os.path.abspath(os.path.expanduser(text))
    if not os.path.exists(path) and not run_names.matching(path):
        raise PlomError(f"{text} cannot be found. Check the name; the current folder is {os.getcwd()}.")
    return path


def _is_collection(path: str) -> bool:
    """Whether it is a pattern, or a folder of runs."""
    if os.path.isdir(path):
        return not run_names.is_zarr(path) and not is_parquet(path)
    return "://" not in path and not os.path.exists(path)


def _alike(items: Sequence[Any], options: Options) -> list[list[int]]:
    """The places of the items that may be runs: files that differ only by a number, or are many; like arrays."""
    places = {item: place for place, item in enumerate(items) if isinstance(item, str) and "://" not in item}
    folders = {path for path in places if _is_collection(path)}
    groups = run_names.numbered_alike(path for path in places if path not in folders)
    unnumbered: dict[str, list[str]] = {}
    for (path,) in (group for group in groups if len(group) == 1):
        unnumbered.setdefault(Path(path).suffix, []).append(path)
    groups = [group for group in groups if len(group) > 1]
    fewest = 2 if options.stack and not groups else _MANY
    groups += [sorted(group, key=run_names.natural) for group in unnumbered.values() if len(group) >= fewest]
    groups += [group for group in run_names.numbered_alike(folders) if len(group) > _FEW_ARRAYS]
    found = [[places[path] for path in group] for group in groups]
    shapes = {place: _shape(item) for place, item in enumerate(items)}
    for shape, count in Counter(filter(None, shapes.values())).items():
        if count > (1 if options.stack else _FEW_ARRAYS):
            found.append([place for place, own in shapes.items() if own == shape])
    return found


def _shape(item: Any) -> Any:
    """Equal for objects that could be runs of one ensemble; None for what is no array."""
    if hasattr(item, "data_vars"):
        return tuple((name, array.shape) for name, array in item.data_vars.items())
    if isinstance(item, Dataset) or not hasattr(item, "shape"):
        return None
    names = tuple(map(str, item.columns)) if hasattr(item, "columns") else getattr(item, "name", None)
    return item.shape, names if package_of(item) in ("pandas", "xarray") else None


def _are_runs(members: list[Any], counts: list[int], options: Options) -> bool:
    """Whether to stack these, given how many rows the other inputs have. If both ways fit, refuse."""
    if isinstance(members[0], str) and _is_collection(members[0]):
        return True
    is_series = len(members) >= _MANY and (
        not isinstance(members[0], str) or len(run_names.numbered_alike(members)) == 1
    )
    if is_series and (not counts or len(members) in counts):
        return True
    try:
        pieces = [open_one(member, options) for member in members[:_MANY]]
    except PlomError:
        return True
    rows = pieces[0].shape[0]
    if rows < 3 or any(piece.shape[0] != rows for piece in pieces):
        return True  # they cannot be joined
    if any(piece.columns != pieces[0].columns for piece in pieces):
        return False  # they cannot be stacked
    if rows not in counts and (len(members) in counts or is_series):
        return True
    if rows in counts and len(members) not in counts and len(members) < _MANY and not isinstance(members[0], str):
        return False
    what = listed([piece.origin for piece in pieces], 2) if isinstance(members[0], str) else "The arrays in the list"
    raise PlomError(
        f"{what} may be {len(members):,} runs, or more columns of the same {rows:,} runs. Use "
        f"{option('stack', True)} if each is one run, and {option('join', True)} to put them side by side."
    )


def _open_item(item: Any, options: Options, listed_too: Collection[Any] = ()) -> list[Named]:
    if not isinstance(item, str):
        return [(open_data(item, options), None)]
    if not _is_collection(item):
        return [(open_one(item, options), Path(item).stem)]
    if os.path.isdir(item):
        return _open_runs(list(run_names.files_in(item, DATA_ENDINGS)), item, options, listed_too)
    paths = sorted(run_names.matching(item), key=run_names.natural)
    return _open_runs(_files_under(paths), item, options) if len(paths) > 1 else _open_item(paths[0], options)


def _files_under(paths: Sequence[str]) -> list[str]:
    return [
        own for path in paths for own in (run_names.files_in(path, DATA_ENDINGS) if _is_collection(path) else [path])
    ]


def _open_runs(paths: list[str], where: str, options: Options, listed_too: Collection[Any] = ()) -> list[Named]:
    """A folder's or a pattern's files."""
    if not paths:
        raise PlomError(f"{where} is not a zarr store, and holds no files of runs, such as .npy, .csv or .nc.")
    if options.join or len(paths) == 1:
        return [(open_one(path, options), Path(path).stem) for path in sorted(paths, key=run_names.natural)]
    groups, others = run_names.series(paths)
    logs = [group for group in groups if len(groups) > 1 and _is_log(group[0], options)]
    pieces = [_stacked(group, options) for group in groups if group not in logs or logs == groups]
    others = [path for path in [*others, *(group[0] for group in logs)] if path not in listed_too]
    if others:
        names = listed([os.path.relpath(path, os.path.commonpath(paths)) for path in others])
        pieces[0] = pieces[0].noting(f"Left out files that are not one run each: {names}. To join one, list it.")
    return [(piece, None) for piece in pieces]


def _is_log(path: str, options: Options) -> bool:
    if not is_text_file(path) or not os.path.getsize(path):
        return False
    try:
        open_one(path, replace(options, single_run=True))
    except NoNumbersError:
        return True
    return False


def _stacked(runs: list[Any], options: Options) -> Dataset:
    open_run = partial(open_one, options=replace(options, single_run=True))
    if not isinstance(runs[0], str):
        return stack(runs, [f"array {place}" for place in range(len(runs))], open_run, "", "the list of runs")
    origin = os.path.basename(os.path.commonpath(runs))
    if _is_collection(runs[0]):
        pieces = _open_runs(_files_under(runs), origin, options)
        return join(paired([piece for piece, _ in pieces], options.missing))
    if run_names.repeats_in_folders(runs) and not options.stack:
        raise PlomError(
            f"The folders in {origin} hold files of the same names, so a run may be a folder or a file. If each file "
            f"is one run, use {option('stack', True)}. Otherwise give a pattern for each field, such as */t_0.npy."
        )
    return stack(runs, run_names.run_names(runs), open_run, run_names.shared_name(runs), f"{origin}/")


def _named(found: list[Named], options: Options) -> list[Dataset]:
    """The pieces, paired. Bare arrays take their files' names; with `join`, so do columns whose names clash."""
    found = list(zip(paired([piece for piece, _ in found], options.missing), [name for _, name in found], strict=True))
    files = Counter(name for _, name in found)
    labels = Counter(label for piece, _ in found if not piece.is_one_array for label in piece.columns.spans)
    pieces = []
    for place, (piece, name) in enumerate(found):
        repeated = [label for label in piece.columns.spans if labels[label] > 1]
        clashes = options.join and bool(repeated)
        if isinstance(piece.source, Stacked) and repeated == list(piece.columns.spans) and len(repeated) == 1:
            piece = piece.called(f"{repeated[0]}_field", prefix=True)  # as for Re_100.npy beside a column Re
        elif name and files[name] == 1:
            piece = piece.called(name, prefix=clashes)
        elif piece.is_one_array or clashes:
            piece = piece.called(f"array_{place}", prefix=clashes)
        pieces.append(piece)
    return pieces
