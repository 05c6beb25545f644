"""The MPI engine. Every rank runs the same loop on its share of the tasks."""

import pickle
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5

from plomdist import progress
from plomdist.arrays import Array, slices
from plomdist.engines.base import Engine, T
from plomdist.errors import PlomError, UnreachableError
from plomdist.launcher import end_job_on_error, launched_copies

_MESSAGE_BYTES = 1 << 26
_STOP_TAG = 29_173
_SPIN_SECONDS = 3e-4


class MpiEngine(Engine):
    def __init__(self, comm: MPI.Intracomm) -> None:
        copies = launched_copies()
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

    def map(self, task: Callable[..., T], items: Sequence[Any], *shared: Any, label: str | None = None) -> list[T]:
        shares = self.comm.allgather(self._run_share(task, items, shared, label))
        return [shares[index % self.workers][index // self.workers] for index in range(len(items))]

    def stack(
        self, task: Callable[..., dict[str, Array]], items: Sequence[Any], *shared: Any, label: str | None = None
    ) -> dict[str, Array]:
        mine = self._run_share(task, items, shared, label)
        layout = self.comm.bcast(mine and {name: (a.shape, a.dtype) for name, a in mine[0].items()})
        stacked = {name: np.zeros((len(items), *shape), dtype) for name, (shape, dtype) in layout.items()}
        for name, slots in stacked.items():
            for slot, result in zip(range(self.comm.rank, len(items), self.workers), mine, strict=True):
                slots[slot] = result[name]
            # Each task has its own slot, so the reduction only ever meets zeros and no bit changes.
            raw = slots.reshape(-1).view(np.uint8)
            for piece in slices(len(raw), _MESSAGE_BYTES):
                self.comm.Allreduce(MPI.IN_PLACE, raw[piece], MPI.BOR)
        return stacked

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
        return self.map(lambda _: action(*arguments), [None])[0]

    def _run_share(
        self, task: Callable[..., T], items: Sequence[Any], shared: tuple[Any, ...], label: str | None
    ) -> list[T]:
        """This rank's results. If any rank fails, the others stop after their current task."""
        label = label if self.is_root else None
        results: list[T] = []
        failure, alarms = None, []
        for index in range(self.comm.rank, len(items), self.workers):
            if self.comm.Iprobe(tag=_STOP_TAG):
                break
            progress.report(label, index, len(items))
            try:
                results.append(task(items[index], *shared))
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
