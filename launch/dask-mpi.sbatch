#!/usr/bin/env bash
# A plomdist command on a Dask cluster that dask-mpi starts, with TLS. The first rank is the scheduler.
# Submit it from a folder that every node sees, with plomdist's environment active:
#   sbatch --ntasks=65 launch/dask-mpi.sbatch learn DATA --out RUN.zarr --samples 100000
# If the job is stopped, the same line continues it. Dask's own messages go to dask-JOB.log.
# PLOMDIST_LAUNCHER replaces mpiexec, and PLOMDIST_INTERFACE picks the network, for example ib0.
#SBATCH --job-name=plomdist
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?give a plomdist command, such as: learn DATA --out RUN.zarr --samples 100000}"
[[ $1 =~ ^(learn|export)$ && " $* " != *" --overwrite "* ]] && set -- "$@" --resume
tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * ${SLURM_NTASKS_PER_NODE:-1}))}
((tasks > 1)) || { echo "dask-mpi needs two tasks or more: give sbatch --ntasks." >&2 && exit 1; }

private=$(mktemp -d "$PWD/.plomdist-dask.XXXXXX")
trap 'rm -rf "$private"' EXIT
plomdist credentials "$private/tls.yaml"
export DASK_CONFIG=$private/tls.yaml

# Even without a dashboard, every Dask process serves plain HTTP, so that stays on loopback.
options=(--scheduler-file "$private/scheduler.json" --protocol tls --scheduler-port 0 --no-dashboard
  --dashboard-address 127.0.0.1:0 --worker-options '{"dashboard_address": "127.0.0.1:0"}'
  --worker-class distributed.Worker --nthreads 1 --memory-limit 0)
[[ ${PLOMDIST_INTERFACE:-} ]] && options+=(--interface "$PLOMDIST_INTERFACE")
read -ra launcher <<<"${PLOMDIST_LAUNCHER:-mpiexec}"
"${launcher[@]}" -n "$tasks" dask-mpi "${options[@]}" >>"dask-$SLURM_JOB_ID.log" 2>&1 &
plomdist "$@" --scheduler "$private/scheduler.json" &
job=$!

# Without its cluster, the command could only wait for the time limit.
wait -n || true
jobs -pr | xargs -r kill 2>/dev/null || true
wait "$job"
