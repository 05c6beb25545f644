#!/usr/bin/env python3
"""A plomdist command on workers that dask-jobqueue submits as batch jobs, with TLS.

Run it from a folder that every node sees, with plomdist's environment active:

    launch/jobqueue.py --jobs 8 --cores 16 learn DATA --out RUN.zarr --samples 100000

Work starts with the first job, and the others join as the queue lets them. If the run is stopped, the same
line continues it. Further settings, such as the account, come from dask-jobqueue's own configuration.
"""

import argparse
import getpass
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

PLOMDIST = [sys.executable, "-m", "plomdist"]
# Even without a dashboard, every Dask process serves plain HTTP, so that stays on loopback.
LOOPBACK = "127.0.0.1:0"
# For each system, the command that lists the jobs that are waiting or running, with their numbers first.
LISTINGS = {
    "SLURM": ["squeue", "--all", "--noheader", "--format=%i", "--user", getpass.getuser()],
    "PBS": ["qstat"],
    "LSF": ["bjobs"],
    "SGE": ["qstat"],
}
POLL_SECONDS = 5
LOST = "All the batch jobs have ended before the work. See their logs, and raise --walltime if they ran out of it."


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--system", choices=LISTINGS, default="SLURM")
    add("--jobs", type=int, default=2, help="how many batch jobs to submit (default: 2)")
    add("--cores", type=int, default=1, help="workers in each job, with 2 GB each (default: 1)")
    add("--walltime", default="01:00:00", help="each job's time limit (default: 01:00:00)")
    add("--queue", help="the queue or partition")
    add("--interface", default=os.environ.get("PLOMDIST_INTERFACE"), help="the network, such as ib0")
    add("command", nargs=argparse.PARSER, help="a plomdist command and its arguments")
    return parser.parse_args()


async def submit(cluster: Any, count: int) -> set[str]:
    """The numbers of the batch jobs."""
    cluster.scale(jobs=count)
    await cluster
    return {job.job_id for job in cluster.workers.values()}


def are_queued(numbers: set[str], system: str) -> bool:
    """Whether any of these jobs is waiting or running. A queue that does not answer may still hold them."""
    listing = subprocess.run(LISTINGS[system], capture_output=True, text=True)
    return bool(listing.returncode or numbers & set(re.findall(r"^\s*(\d+)", listing.stdout, re.MULTILINE)))


def run(args: argparse.Namespace, settings: str) -> int:
    if status := subprocess.call([*PLOMDIST, "credentials", settings]):
        return status
    os.environ["DASK_CONFIG"] = settings
    import dask_jobqueue  # Dask reads its settings when it is imported

    cluster = getattr(dask_jobqueue, f"{args.system}Cluster")(
        cores=args.cores,
        processes=args.cores,
        memory=f"{2 * args.cores}GiB",
        walltime=args.walltime,
        queue=args.queue,
        interface=args.interface,
        protocol="tls://",
        python=shlex.quote(sys.executable),
        job_script_prologue=[f"export DASK_CONFIG={shlex.quote(settings)}"],
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK},
        worker_extra_args=["--no-dashboard", "--dashboard-address", LOOPBACK],
    )
    resumable = args.command[0] in ("learn", "export") and "--overwrite" not in args.command
    with cluster:
        try:
            numbers = cluster.sync(submit, cluster, args.jobs)
        except (RuntimeError, OSError) as error:
            sys.exit(f"The batch jobs cannot be submitted. {error}")
        options = ["--scheduler", cluster.scheduler_address, *(["--resume"] if resumable else [])]
        with subprocess.Popen([*PLOMDIST, *args.command, *options]) as job:
            for number in (signal.SIGINT, signal.SIGTERM):  # this process must live to cancel the batch jobs
                signal.signal(number, lambda number, _: job.send_signal(number))
            while cluster.scheduler.workers or are_queued(numbers, args.system):
                with suppress(subprocess.TimeoutExpired):
                    return job.wait(POLL_SECONDS)
            if job.poll() is None:
                print(LOST, file=sys.stderr)
                job.terminate()
            return job.wait()


if __name__ == "__main__":
    arguments = parse()
    with tempfile.TemporaryDirectory(prefix=".plomdist-dask.", dir=os.getcwd()) as private:
        sys.exit(run(arguments, os.path.join(private, "tls.yaml")))
