#!/usr/bin/env bash
# A plomdist command on a Dask cluster that is already running, given its address or scheduler file:
#   DASK_CONFIG=tls.yaml launch/dask-existing.sh tls://HOST:8786 learn DATA --out RUN.zarr --samples 100000
# DASK_CONFIG holds the cluster's certificates; `plomdist credentials` makes such a file.
# A cluster without TLS is refused, unless PLOMDIST_TLS=false. If the run is stopped, the same line continues it.
set -euo pipefail
: "${2:?give a scheduler and a plomdist command, such as: tls://HOST:8786 learn DATA --out RUN.zarr --samples 100000}"
scheduler=$1
shift
[[ $1 =~ ^(learn|export)$ && " $* " != *" --overwrite "* ]] && set -- "$@" --resume

[[ ${PLOMDIST_TLS:-} == false ]] || export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
exec plomdist "$@" --scheduler "$scheduler"
