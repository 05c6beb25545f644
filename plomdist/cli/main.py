"""Parsing, signals and exit codes. A command's module has `add_arguments(parser)` and `run(args)`."""

import argparse
import gc
import io
import os
import signal
import sys
from contextlib import redirect_stderr
from functools import partial
from importlib import import_module

from plomdist import PlomError, __version__, listening
from plomdist.cli import process
from plomdist.cli.destinations import check_outputs
from plomdist.cli.display import Display
from plomdist.cli.engine_options import engine_kind

COMMANDS = {
    "learn": "learn the law of some data, under constraints if you have any, and draw more samples",
    "info": "summarise a result, and check that it is whole",
    "report": "write one web page that shows whether to trust a result",
    "export": "write a result's samples as zarr, NetCDF, npy, CSV, Parquet or xlsx",
    "predict": "predict outputs, with their uncertainty, at inputs that you give",
    "optimize": "find the best design under uncertainty, with no further simulation",
    "sensitivity": "share out each output's variance among the inputs (Sobol indices)",
    "chaos": "fit a polynomial surrogate, and write it as JSON",
    "suggest": "list the inputs that are most worth simulating next",
    "validate": "measure how well rows are predicted when they are held out",
    "convergence": "see whether more simulations would change what is learned",
    "example": "run a worked example, which makes its own data",
    "credentials": "make a private TLS key for a Dask cluster that spans machines",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plomdist",
        description="Many more samples from a few hundred simulations, by probabilistic learning on manifolds.",
        epilog="Try `plomdist example ap1`, or `plomdist COMMAND --help`.",
    )
    parser.add_argument("--version", action="version", version=f"plomdist {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        import_module(f"plomdist.cli.{name}").add_arguments(command)
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Run a command in this process, and return its exit status."""
    return _execute(build_parser().parse_args(arguments))


def run() -> None:
    """The entry point, which owns the process."""
    gc.set_threshold(100_000)  # importing Numba and SciPy makes many objects and no garbage
    output = process.forgive_streams()
    args = _parse_on_every_rank()
    process.on_stop_signal(partial(_stop, args))
    status = _execute(args)
    output.flush()
    if isinstance(output.failure, BrokenPipeError):  # as in `plomdist info RUN | head`
        status = status or 141
    elif output.failure:
        print(f"plomdist: error: Cannot write to standard output: {output.failure.strerror}.", file=sys.stderr)
        status = 1
    if status and _is_one_of_many(args):
        process.end_job(status)
    gc.freeze()  # or the interpreter walks through them all as it exits
    sys.exit(status)


def _parse_on_every_rank() -> argparse.Namespace:
    """A mistake in the arguments is the same on all ranks, so only the first reports it."""
    try:
        with redirect_stderr(io.StringIO() if process.own_rank() else sys.stderr):
            return build_parser().parse_args()
    except SystemExit as stop:
        if stop.code:
            process.defer_to_lower_ranks(2)
        raise


def _is_one_of_many(args: argparse.Namespace) -> bool:
    """Whether this process is a rank of an MPI job. Copies on another engine each speak for themselves."""
    return "engine" in args and engine_kind(args) == "mpi" and process.has_other_ranks()


def _execute(args: argparse.Namespace) -> int:
    rank = process.own_rank() if _is_one_of_many(args) else 0
    try:
        with Display() as display, listening(None if rank else display):
            process.check_ulimit()
            check_outputs(args)
            import_module(f"plomdist.cli.{args.command}").run(args)
    except Exception as error:
        if not (message := str(error) if isinstance(error, PlomError) else process.lack_of_memory(error)):
            raise
        if _is_one_of_many(args):
            process.defer_to_lower_ranks(1)
        where = f" on MPI rank {rank}" if rank else ""
        print(f"plomdist: error{where}: {message}", file=sys.stderr)
        return 1
    return 0


def _stop(args: argparse.Namespace, number: signal.Signals) -> None:
    advice = " To continue, run the same command with --resume." if "resume" in args else ""
    try:
        if _is_one_of_many(args):
            process.defer_to_lower_ranks(128 + number)
        os.write(2, f"\nplomdist: stopped by {number.name}.{advice}\n".encode())
    finally:
        process.end_job(128 + number)
