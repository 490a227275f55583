#!/bin/bash
# Real CUDA builds of LAMMPS and GROMACS, cuobjdump, ptxas and the stub libcuda, for the GPU tests.
# Each is installed alone, from its address: the tests read these files and never run the applications,
# and their dependencies come to several gigabytes.
set -euo pipefail
channel=https://conda.anaconda.org/conda-forge

install_alone() {
  local prefix=$STACKS/$1
  shift
  [[ -e $prefix/.complete ]] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" "${@/#/$channel/}"
  touch "$prefix/.complete"
}

install_alone cuda-lammps-2024 linux-64/lammps-2024.08.29-cuda129_py313_h61b6173_mpi_mpich_9.conda
install_alone cuda-lammps-2025 linux-64/lammps-2025.07.22-cuda134_py313_h94d7e9b_mpi_openmpi_6.conda
install_alone cuda-gromacs-2026 linux-64/gromacs-2026.3-mpi_openmpi_cuda_h56f47eb_0.conda
install_alone cuda-tools \
  linux-64/cuda-cuobjdump-12.9.82-hffce074_1.conda \
  linux-64/cuda-nvcc-tools-12.9.86-he02047a_2.conda \
  noarch/cuda-driver-dev_linux-64-12.9.79-h3f2d84a_0.conda
