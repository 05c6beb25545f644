"""The options that the commands of analysis share."""

import argparse
import re
from functools import partial
from typing import Any

import plomdist
from plomdist import PlomError
from plomdist.cli.data_options import SELECTOR_HELP

NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
OUTPUTS_HELP = f"{SELECTOR_HELP}; or one of 'max(NAME)', 'min(NAME)', 'sum(NAME)' over several columns"
_COMBINATION = re.compile(r"(max|min|sum)\s*\((.+)\)", re.IGNORECASE)


def add_simulator_options(parser: argparse.ArgumentParser, outputs: str) -> None:
    """A run, and which of its columns are the simulator's inputs and outputs."""
    add = parser.add_argument
    add("run", metavar="RUN.zarr", help="the output of `plomdist learn`")
    add("--outputs", **NAMES, help=f"{outputs} (default: all but the inputs): {OUTPUTS_HELP}")
    add("--inputs", **NAMES, help="the columns that are set before each run (default: the model's)")


def add_method_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=["process", "kernel"],
        default="process",
        help="how to smooth: a Gaussian process (the default; more accurate), or the 2017 paper's kernel",
    )


def add_noise_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--noise",
        nargs="+",
        action="extend",
        metavar="STD",
        help="the error of the sensors that read the given columns: a standard deviation, or a share of the value "
        "such as 15%%; one for all, or NAME=STD for some",
    )


def parse_noise(texts: list[str] | None) -> Any:
    """The words of `--noise`, as `given` takes them."""
    if not texts or not any("=" in text for text in texts):
        return texts[0] if texts and len(texts) == 1 else texts
    if not all("=" in text for text in texts):
        raise PlomError(f"--noise {' '.join(texts)} names some columns and not others. Write NAME=STD for each.")
    return dict(text.rsplit("=", 1) for text in texts)


def parse_output(text: str, names: Any) -> Any:
    """A `Derived` for text such as `max(drift*)`, and else the text. One of the columns' `names` comes first."""
    call = None if text in names else _COMBINATION.fullmatch(text.strip())
    if not call:
        return text
    columns = call[2].strip()
    if columns not in names and "[" not in columns:
        columns = [name.strip() for name in columns.split(",")]
    return plomdist.Derived(partial(_combine, call[1].lower()), columns, text.strip())


def parse_outputs(texts: list[str] | None, learned: "plomdist.Learned") -> Any:
    """The words of `--outputs`: columns, or one combination of columns."""
    outputs = [parse_output(text, learned.model.columns.spans) for text in texts or ()]
    if all(isinstance(output, str) for output in outputs):
        return texts
    if len(outputs) > 1:
        first = next(output.name for output in outputs if not isinstance(output, str))
        raise PlomError(
            f"{first} is computed from several columns, and must be the only name after --outputs. Run the command "
            f"once with --outputs '{first}', and again for the other outputs."
        )
    return outputs[0]


def _combine(kind: str, rows: Any) -> Any:
    import numpy as np

    return getattr(np, f"nan{kind}")(rows, axis=1)  # past a field's masked cells
