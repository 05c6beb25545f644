"""`plomdist info`."""

import json
import math
from argparse import ArgumentParser, Namespace
from typing import Any

import plomdist
from plomdist.cli.summary import summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("result", metavar="RUN.zarr", help="a result of `plomdist learn`")
    parser.add_argument("--targets", action="store_true", help="also list every target beside what was achieved")
    parser.add_argument("--json", action="store_true", help="print everything as JSON, for scripts")


def run(args: Namespace) -> None:
    learned = plomdist.load(args.result, verify=True)
    if args.json:
        return print(json.dumps(_strict(_describe(learned)), indent=1, allow_nan=False))
    print(summary(learned, args.result), learned.quality, sep="\n\n")
    if args.targets and learned.diagnostics.constraints:
        print()
        print(learned.diagnostics.targets.to_string(index=False, float_format="{:.5g}".format))


def _describe(learned: "plomdist.Learned") -> dict[str, Any]:
    model, diagnostics = learned.model, learned.diagnostics
    return {
        "n_samples": len(learned),
        "n_columns": learned.shape[1],
        "n_training_rows": model.n_rows_,
        "law": model.law_,
        "reason": model.reason_,
        "inputs": model.columns.labels(model.inputs_),
        "groups": model.groups_,
        "n_components": model.n_components_,
        "n_basis": model.n_basis_,
        "epsilon": model.epsilon_,
        "column_names": model.columns.names,
        "notes": model.notes,
        "settings": learned.settings,
        "diagnostics": {name: value for name, value in diagnostics.to_json().items() if name != "target_labels"},
        "quality": learned.quality.to_json(),
        "columns": learned.quality.columns.reset_index().to_dict("records"),
        "targets": diagnostics.targets.to_dict("records"),
    }


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, dict):
        return {name: _strict(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [_strict(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
