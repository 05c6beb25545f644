#!/usr/bin/env bash
# A plomdist command on MPI under Slurm. Submit it with plomdist's environment active:
#   sbatch --ntasks=64 launch/slurm-mpi.sbatch learn DATA --out RUN.zarr --samples 100000
# If the job is stopped, the same line continues it.
# PLOMDIST_LAUNCHER replaces mpiexec, for example by "srun --mpi=pmix".
#SBATCH --job-name=plomdist
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?give a plomdist command, such as: learn DATA --out RUN.zarr --samples 100000}"
[[ $1 =~ ^(learn|export)$ && " $* " != *" --overwrite "* ]] && set -- "$@" --resume

tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * ${SLURM_NTASKS_PER_NODE:-1}))}
read -ra launcher <<<"${PLOMDIST_LAUNCHER:-mpiexec}"
exec "${launcher[@]}" -n "$tasks" plomdist "$@" --engine mpi
