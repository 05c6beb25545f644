#!/usr/bin/env bash
# A plomdist command on a Dask cluster that lives for one Slurm job, with a worker per task and TLS.
# Submit it from a folder that every node sees, with plomdist's environment active:
#   sbatch --ntasks=64 launch/slurm-dask.sbatch learn DATA --out RUN.zarr --samples 100000
# If the job is stopped, the same line continues it. Dask's own messages go to dask-JOB.log.
# PLOMDIST_INTERFACE picks the network, for example ib0.
#SBATCH --job-name=plomdist
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --no-kill
set -euo pipefail
: "${1:?give a plomdist command, such as: learn DATA --out RUN.zarr --samples 100000}"
[[ $1 =~ ^(learn|export)$ && " $* " != *" --overwrite "* ]] && set -- "$@" --resume

private=$(mktemp -d "$PWD/.plomdist-dask.XXXXXX")
trap 'rm -rf "$private"' EXIT
plomdist credentials "$private/tls.yaml"
export DASK_CONFIG=$private/tls.yaml

# Even without a dashboard, every Dask process serves plain HTTP, so that stays on loopback.
common=(--scheduler-file "$private/scheduler.json" --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0)
[[ ${PLOMDIST_INTERFACE:-} ]] && common+=(--interface "$PLOMDIST_INTERFACE")
log=dask-$SLURM_JOB_ID.log
dask scheduler "${common[@]}" --port 0 >>"$log" 2>&1 &
srun --no-kill --kill-on-bad-exit=0 --wait=0 \
  dask worker "${common[@]}" --nthreads 1 --memory-limit 0 --death-timeout 300 >>"$log" 2>&1 &
plomdist "$@" --scheduler "$private/scheduler.json" &
job=$!

# Without its scheduler, or with no worker left, the command could only wait for the time limit.
wait -n || true
jobs -pr | xargs -r kill 2>/dev/null || true
wait "$job"
