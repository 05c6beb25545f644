"""Every benchmark, each figure beside its peer or baseline from the same run.

    python benchmarks/run.py [SECTION ...] [--folder FOLDER] [--table FILE] [--release CHECKOUT]

Needs `pip install ".[benchmark]"`, an otherwise idle machine, and 25 GB of disk.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import interfaces
import peers
import sizes
import workers
from measuring import Inputs

HERE = Path(__file__).parent


def script(name: str, *arguments: object) -> None:
    subprocess.run([sys.executable, HERE / name, *map(str, arguments)], check=True)


SECTIONS = {
    "sampling": peers.sampling,
    "job": peers.whole_job,
    "fit": peers.fit,
    "release": peers.release,
    "ap2": lambda inputs: script("ap2.py", "--folder", inputs.folder),
    "startup": sizes.startup,
    "rows": sizes.many_rows,
    "columns": sizes.many_columns,
    "positive": sizes.positive_field,
    "memory": sizes.many_samples,
    "workers": workers.scaling,
    "traffic": workers.traffic,
    "interfaces": interfaces.compare,
    "accuracy": lambda inputs: script("accuracy.py"),
    "constraints": lambda inputs: script("constraints.py", "--folder", inputs.folder),
    "prediction": lambda inputs: script("prediction.py"),
    "files": lambda inputs: script("read_export.py"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--folder", type=Path, help="keep the generated inputs here, for the next run")
    parser.add_argument("--table", type=Path, action="append", default=[], help="time the sampling of this file")
    parser.add_argument("--release", type=Path, help="a checkout of an earlier version, for the section `release`")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.sections or SECTIONS:
            print(f"\n## {name}\n", flush=True)
            SECTIONS[name](Inputs((args.folder or Path(scratch)).resolve(), args.table, args.release))


if __name__ == "__main__":
    main()
