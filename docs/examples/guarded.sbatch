#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=10

export SLURM_MPI_TYPE=pmix

mpidoctor preflight -- srun lmp -in in.lj || exit
srun lmp -in in.lj
