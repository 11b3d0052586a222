#!/usr/bin/env bash
#SBATCH --job-name=culprit-sweep
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#SBATCH --time=30
#SBATCH --no-kill
#
# usage: sbatch --nodes=N sweep.sbatch [FLAG OF `culprit launch`...]
#
# Surveys the job's nodes. Where GPUs are a GRES, ask for them all: --gpus-per-node=8.
#   CULPRIT_RUNS       the folder of runs that `culprit fleet` reads (default: ./runs)
#   CULPRIT_TEXTFILES  node_exporter's textfile folder, to copy the metrics to (optional)
set -euo pipefail

out=${CULPRIT_RUNS:-runs}/$(date -u +%Y%m%dT%H%M%SZ)-$SLURM_JOB_ID
status=0
# It stops itself before Slurm does, and so always leaves a report.
culprit launch --launcher srun --survey --timeout 1500 --out "$out" "$@" || status=$?

if [[ ${CULPRIT_TEXTFILES:-} && -f $out/metrics.prom ]]; then
  # The collector must never read half a file.
  cp "$out/metrics.prom" "$CULPRIT_TEXTFILES/culprit.prom.part"
  mv "$CULPRIT_TEXTFILES/culprit.prom.part" "$CULPRIT_TEXTFILES/culprit.prom"
fi
exit "$status"
