#!/usr/bin/env bash
# A plomdist command on MPI under PBS. Set the resources below, and run this with plomdist's environment
# active; it submits itself:
#   launch/pbs-mpi.sh learn DATA --out RUN.zarr --samples 100000
# If the job is stopped, the same line continues it. PLOMDIST_LAUNCHER replaces mpiexec.
#PBS -N plomdist
#PBS -l select=1:ncpus=4:mpiprocs=4:mem=8gb
#PBS -l walltime=01:00:00
#PBS -j oe
#PBS -r y
set -euo pipefail

if (($#)) || [[ ! ${PLOMDIST_ARGUMENTS:-} ]]; then
  : "${1:?give a plomdist command, such as: learn DATA --out RUN.zarr --samples 100000}"
  [[ $1 =~ ^(learn|export)$ && " $* " != *" --overwrite "* ]] && set -- "$@" --resume
  # qsub passes no arguments to a script, and splits variables at commas.
  PLOMDIST_ARGUMENTS=$(printf '%s\0' "$@" | base64 -w0) PLOMDIST_PATH=$PATH exec qsub -V "$0"
fi

cd "$PBS_O_WORKDIR"
export PATH=$PLOMDIST_PATH # the job's login shell has set its own
arguments=()
while IFS= read -rd '' argument; do arguments+=("$argument"); done < <(base64 -d <<<"$PLOMDIST_ARGUMENTS")
read -ra launcher <<<"${PLOMDIST_LAUNCHER:-mpiexec}"
exec "${launcher[@]}" -n "$(wc -l <"$PBS_NODEFILE")" plomdist "${arguments[@]}" --engine mpi
