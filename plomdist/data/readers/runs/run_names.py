"""Finding the files of an ensemble, one for each run, and telling the runs apart by their names."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_GENERIC = {"", "run", "case", "sim", "simulation", "sample", "member", "job", "out", "output", "result", "results"}


def natural(name: str) -> tuple[list[str | float], str]:
    """A sort key by which run_2 comes before run_10."""
    return [float(part) if i % 2 else part.casefold() for i, part in enumerate(_NUMBER.split(name))], name


def is_zarr(path: str) -> bool:
    """Whether the folder is a zarr store."""
    return path.lower().endswith(".zarr") or any(os.path.exists(os.path.join(path, mark)) for mark in ZARR_MARKS)


def files_in(folder: str, suffixes: Collection[str]) -> Iterator[str]:
    """The data files in a folder and under it, but for hidden ones and Excel's locks."""
    for entry in os.scandir(folder):
        if entry.name.startswith((".", "~$", "__MACOSX")):
            continue
        if entry.is_dir() and not is_zarr(entry.path):
            yield from files_in(entry.path, suffixes)
        elif entry.is_dir() or _suffix(re.sub(r"\.\d+$", "", entry.name)) in suffixes:
            yield entry.path


def matching(pattern: str) -> list[str]:
    """The paths that match; none if it is no pattern."""
    return glob.glob(pattern, recursive=True) if glob.has_magic(pattern) else []


def numbered_alike(paths: Iterable[str]) -> list[list[str]]:
    """The paths grouped by what they are without their numbers, each group in natural order."""
    groups = defaultdict(list)
    for path in paths:
        groups[_NUMBER.sub("#", _bare(path)), _suffix(path)].append(path)
    return [own for group in groups.values() for own in _by_file_name(sorted(group, key=natural))]


def repeats_in_folders(paths: Sequence[str]) -> bool:
    """Whether both the folders and the files are numbered, as in case_1/t_0, case_1/t_1, case_2/t_0..."""
    return 1 < len(set(map(os.path.basename, paths))) < len(paths)


def _by_file_name(paths: list[str]) -> list[list[str]]:
    """Many folders that hold the same few files are runs, and each of those files is a field."""
    names = dict.fromkeys(map(os.path.basename, paths))
    if not repeats_in_folders(paths) or len(names) >= len(set(map(os.path.dirname, paths))):
        return [paths]
    return [[path for path in paths if os.path.basename(path) == name] for name in names]


def series(paths: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """Among a folder's files, the sets that have one file for each run; and the files that are in none."""
    paths = sorted(paths, key=natural)
    groups = numbered_alike(paths)
    most = max(map(len, groups))
    suffix, count = Counter(map(_suffix, paths)).most_common(1)[0]
    large = [group for group in groups if 2 * len(group) > most]
    if 2 * most > count or (most > 3 and _same_numbers(large)):
        found = large
    else:  # the runs have names, not numbers
        found = [[path for path in paths if _suffix(path) == suffix]]
    taken = {path for group in found for path in group}
    return found, [path for path in paths if path not in taken]


def run_names(paths: Sequence[str]) -> list[str]:
    """The part of each path that tells it from the others: a file's name without its ending, or a folder's."""
    parts = [Path(_bare(path)).parts for path in paths]
    if len({len(own) for own in parts}) > 1:
        return [os.path.relpath(os.path.join(*own), os.path.commonpath(paths)) for own in parts]
    varying = [level for level, names in enumerate(zip(*parts, strict=True)) if len(set(names)) > 1] or [-1]
    alone = [level for level in varying if len({own[level] for own in parts}) == len(parts)]
    return ["/".join(own[level] for level in alone[-1:] or varying) for own in parts]


def run_numbers(names: Sequence[str]) -> list[float] | None:
    """The one number by which the names differ, if there is one."""
    found = [[float(number) for number in _NUMBER.findall(name)] for name in names]
    if len({len(own) for own in found}) > 1:
        return None
    distinct = [list(numbers) for numbers in zip(*found, strict=True) if len(set(numbers)) == len(names)]
    return distinct[0] if distinct else None


def shared_name(paths: Sequence[str]) -> str:
    """What to call the array in each file: `T` for T_001.npy, and the folder's name for run_001.npy."""
    levels = zip(*(reversed(Path(_bare(path)).parts) for path in paths), strict=False)
    for names in levels:
        words = (
            {re.sub(r"[\W_]*\d+[\W_]*", "_", name).strip("_") for name in names} if len(set(names)) > 1 else {*names}
        )
        if len(words) == 1 and (word := words.pop()).casefold() not in _GENERIC and word != os.sep:
            return word
    return "samples"


def _same_numbers(groups: list[list[str]]) -> bool:
    numbers = [set(run_numbers(run_names(group)) or ()) for group in groups]
    return len(groups) > 1 and all(2 * len(own & numbers[0]) > len(own) for own in numbers)


def _bare(path: str) -> str:
    return path[: len(path) - len(_suffix(path))]


def _suffix(path: str) -> str:
    """Not the number in `results.out.12`, which Dakota gives its runs."""
    suffix = os.path.splitext(path)[1].lower()
    return "" if suffix[1:].isdigit() else suffix
