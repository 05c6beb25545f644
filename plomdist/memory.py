"""How much memory this process may still take. In a batch job, that is less than its machine has free."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# By the controllers' name in /proc/self/cgroup, which is empty in version 2: where the groups are, the
# file with the limit, and the statistic that counts what cannot be reclaimed.
_LAYOUTS = {"": ("", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}


def free_memory(root: Path = Path("/")) -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_room_in_control_groups(root)])


def _room_in_control_groups(root: Path) -> Iterator[int]:
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.is_file() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in _LAYOUTS:
            continue
        mount, limit, statistic = _LAYOUTS[controllers]
        own = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / mount / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # this level has no limit
                used = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                yield max(0, int((folder / limit).read_text()) - int(used[statistic]))
