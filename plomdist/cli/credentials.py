"""`plomdist credentials`. Whoever can reach a Dask cluster without TLS can run code as its owner."""

import json
import os
from argparse import ArgumentParser, Namespace

from plomdist import PlomError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE.yaml",
        help="a new file, on a disk that every node sees; set DASK_CONFIG to it for the scheduler, the "
        "workers and plomdist",
    )


def run(args: Namespace) -> None:
    from distributed import Security

    try:
        security = Security.temporary()
    except ImportError:
        raise PlomError('Making a key needs the package cryptography. Run `pip install ".[cluster]"`.') from None
    pair = {"key": security.tls_client_key, "cert": security.tls_client_cert}
    tls = {"ca-file": security.tls_ca_file, **dict.fromkeys(["scheduler", "worker", "client"], pair)}
    settings = {"distributed": {"comm": {"require-encryption": True, "default-scheme": "tls", "tls": tls}}}
    try:
        with open(os.open(args.file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(settings, file, indent=1)  # JSON is YAML
    except OSError as error:
        raise PlomError(f"Cannot create {args.file}: {error.strerror}. Give a new name.") from None
