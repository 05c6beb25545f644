"""Parsing, signals and exit codes. A command's module has `add_arguments(parser)` and `run(args)`."""

import argparse
import os
import signal
import sys
from functools import partial
from importlib import import_module
from typing import Any

from plomdist.cli.display import Display
from plomdist.errors import PlomError
from plomdist.launcher import defer_to_first_rank, end_job, launched_copies, launched_rank
from plomdist.progress import listening
from plomdist.version import __version__

COMMANDS = {
    "learn": "learn the law of some data, under constraints if you have any, and draw more samples",
    "info": "summarise a result, and check that it is whole",
    "export": "write a result's samples as zarr, npy, CSV, Parquet or xlsx",
    "predict": "predict outputs, with their uncertainty, at inputs that you give",
    "optimize": "find the best design under uncertainty, with no further simulation",
    "validate": "measure how well rows are predicted when they are held out",
    "convergence": "see whether more simulations would change what is learned",
    "example": "run a worked example, which makes its own data",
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
    args = build_parser().parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(_stop, hasattr(args, "resume")))
    try:
        status = _execute(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `plomdist info RUN | head`
        os._exit(141)
    if status and launched_copies() > 1:
        end_job(status)
    sys.exit(status)


def _execute(args: argparse.Namespace) -> int:
    try:
        with Display() as display, listening(None if launched_rank() else display):
            import_module(f"plomdist.cli.{args.command}").run(args)
    except (PlomError, MemoryError) as error:
        defer_to_first_rank(1)
        advice = "There is not enough memory. Use fewer workers per machine, or a machine with more."
        print(f"plomdist: error: {error if isinstance(error, PlomError) else advice}", file=sys.stderr)
        return 1
    return 0


def _stop(resumable: bool, number: int, _: Any) -> None:
    """Every file is written atomically, so nothing is gained by waiting for the tasks in hand."""
    defer_to_first_rank(128 + number)
    advice = " To continue, run the same command with --resume." if resumable else ""
    os.write(2, f"\nplomdist: stopped by {signal.Signals(number).name}.{advice}\n".encode())
    end_job(128 + number)
