"""The MPI engine. Every rank runs the same loop on its share of the tasks, which are consecutive."""

import pickle
import socket
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5

from plomdist import progress
from plomdist.aborting import end_job_on_error
from plomdist.engines.engine import Engine, Held, Items, T
from plomdist.engines.sums import PartialSums, Terms, add, children, parent
from plomdist.errors import PlomError, UnreachableError
from plomdist.launcher import launch

_SUM_TAG = 29_172
_STOP_TAG = 29_173
_SPIN_SECONDS = 3e-4


class MpiEngine(Engine):
    def __init__(self, comm: MPI.Intracomm) -> None:
        launched = launch()
        copies = launched.copies or max(launched.rank + 1, launched.on_node, MPI.COMM_WORLD.size)  # at least
        if max(copies, comm.size) > 1:
            end_job_on_error()
        if copies > 1 and MPI.COMM_WORLD.size != copies:
            raise PlomError(
                f"The launcher started {copies} processes, but MPI sees {MPI.COMM_WORLD.size}: the launcher "
                f"does not match the MPI library ({MPI.get_vendor()[0]}). Use that library's own mpiexec, "
                "or srun with --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI). If the copies are meant to work "
                "apart, give --engine local."
            )
        self.comm = pkl5.Intracomm(comm)  # its messages may exceed 2 GB
        self.workers = comm.size
        self.is_root = comm.rank == 0
        self._name = f"MPI rank {comm.rank} on {socket.gethostname()}"

    def map(self, task: Callable[..., T], items: Items, *shared: Any, label: str | None = None) -> list[T]:
        shares = self.comm.allgather(self.hold(task, items, *shared, label=label).parts)
        return [result for share in shares for result in share]

    def hold(self, task: Callable[..., Any], items: Items, *shared: Any, label: str | None = None) -> Held:
        return Held(len(items), self._run_share(lambda _, item: task(item, *shared), items, label))

    def sum(self, task: Callable[..., Terms], items: Items, *shared: Any, label: str | None = None) -> Terms:
        """A node of the tree belongs to the rank of its first task, so a rank receives one per level at most."""
        count, sums = len(items), PartialSums(len(items))
        self._run_share(lambda index, item: sums.include(index, task(item, *shared)), items, label)

        def value_of(node: range) -> Terms:
            if node in sums.nodes:
                return sums.nodes.pop(node)
            if (owner := self._owner(node.start, count)) != self.comm.rank:
                return self.comm.recv(source=owner, tag=_SUM_TAG)
            return add(*map(value_of, children(node)))

        # This rank's highest nodes go to the owners of their parents.
        sends, share = [], self._share(count)
        while share:
            node = share[:1]
            while len(node) < count and (above := parent(node, count)).start == node.start:
                node = above
            if node.start:
                sends.append(self.comm.isend(value_of(node), self._owner(above.start, count), _SUM_TAG))
            else:
                sums.nodes[node] = value_of(node)
            share = share[len(node) :]
        pkl5.Request.waitall(sends)
        return self.comm.bcast(sums.total())

    def everywhere(self, action: Callable[..., T], *arguments: Any) -> T:
        result: Any = None
        failure = None
        try:
            result = action(*arguments)
        except Exception as error:
            failure = error
        if failed := self._count(failure is not None):
            if failed < self.workers and isinstance(failure, PlomError):
                failure = UnreachableError(str(failure)).seen_by(self._name)
            self._raise_everywhere(failure)
        return result

    def once(self, action: Callable[..., T], *arguments: Any) -> T:
        mine = self._run_share(lambda _, __: action(*arguments), [None], None)
        return self.comm.bcast(mine)[0]

    def _owner(self, index: int, count: int) -> int:
        return index * self.workers // count

    def _share(self, count: int) -> range:
        """The tasks whose `_owner` is this rank."""
        start, stop = (-(-rank * count // self.workers) for rank in (self.comm.rank, self.comm.rank + 1))
        return range(start, stop)

    def _run_share(self, run: Callable[[int, Any], T], items: Items, label: str | None) -> list[T]:
        """`run(index, item)` for this rank's items. If any rank fails, the others stop after their current task."""
        label, share = label if self.is_root else None, self._share(len(items))
        results: list[T] = []
        failure, alarms = None, []
        for done, index in enumerate(share):
            if self.comm.Iprobe(tag=_STOP_TAG):
                break
            progress.report(label, done * len(items) // len(share), len(items))
            try:
                results.append(run(index, items.parts[done] if isinstance(items, Held) else items[index]))
            except Exception as error:
                failure = error
                if isinstance(error, UnreachableError):
                    failure = error.seen_by(self._name)
                alarms = [self.comm.Isend(b"", other, _STOP_TAG) for other in range(self.workers)]
                break
        if failed := self._count(failure is not None):
            for _ in range(failed):
                self.comm.Recv(bytearray(), tag=_STOP_TAG)
            MPI.Request.Waitall(alarms)
            self._raise_everywhere(failure)
        progress.report(label, len(items), len(items))
        return results

    def _count(self, flag: bool) -> int:
        """How many ranks set `flag`. A sleeping wait hears signals and leaves its core to the others."""
        count = np.array([flag], np.int32)
        request, start = self.comm.Iallreduce(MPI.IN_PLACE, count), time.monotonic()
        while not request.Test():
            if (waited := time.monotonic() - start) > _SPIN_SECONDS:
                time.sleep(min(waited / 50, 0.01))
        return int(count[0])

    def _raise_everywhere(self, failure: Exception | None) -> None:
        try:
            portable = pickle.loads(pickle.dumps(failure))
        except Exception:
            portable = PlomError(f"MPI rank {self.comm.rank} failed with {failure!r}")
        rank, first = next(pair for pair in enumerate(self.comm.allgather(portable)) if pair[1] is not None)
        error = failure if failure and rank == self.comm.rank else first
        if not isinstance(error, PlomError):
            error.add_note(f"Raised on MPI rank {rank}.")
        raise error
