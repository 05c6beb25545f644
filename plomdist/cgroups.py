"""The limits that Linux control groups put on this process. Batch systems and containers set them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_rooms(root: Path = Path("/")) -> Iterator[int]:
    """For each group with a limit, the bytes that it has left. Cached files do not count, as they give way."""
    for folder, version in _groups("memory", root):
        limit, statistic = ("memory.max", "anon") if version == 2 else ("memory.limit_in_bytes", "total_rss")
        with suppress(OSError, ValueError, KeyError):  # this group has no limit
            used = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
            yield max(0, int((folder / limit).read_text()) - int(used[statistic]))


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """For each group with a limit, how many cores' worth of time it may use."""
    for folder, version in _groups("cpu", root):
        files = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # this group has no limit
            quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
            if quota > 0:
                yield quota / period


def _groups(controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    """The folders of this process's group and of those above it, each with its version of the interface."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.is_file() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / level, 1 if controllers else 2
