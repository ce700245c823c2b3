#!/bin/sh
# Runs `opdiff work` in each task, with this script's arguments:
#
#   sbatch --ntasks 8 deploy/work.sbatch --server fuzz.example.com:7411 --ca server.crt --token-file npu.token
#
# $OPDIFF names the program if it is not on PATH.
#SBATCH --job-name=opdiff
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
#SBATCH --output=opdiff-%j.log
# Workers hold no state, so a job that is preempted can simply start again.
#SBATCH --requeue
#SBATCH --open-mode=append
# Leaves them the time to deliver their last results.
#SBATCH --signal=TERM@60

exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  "${OPDIFF:-opdiff}" work --jobs "$SLURM_CPUS_PER_TASK" --exit-when-idle "$@"
