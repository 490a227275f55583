#!/bin/bash
# Real CUDA builds of LAMMPS and GROMACS, NVIDIA's binary tools and stub libcuda, and a library of AMD code objects.
# Each is installed without its dependencies, which come to several gigabytes: the tests only read these files.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/install.sh

conda_files cuda-lammps-2024 lammps=2024.08.29=cuda129_py313_h61b6173_mpi_mpich_9
conda_files cuda-lammps-2025 lammps=2025.07.22=cuda134_py313_h94d7e9b_mpi_openmpi_6
conda_files cuda-gromacs-2026 gromacs=2026.3=mpi_openmpi_cuda_h56f47eb_0
conda_files cuda-tools \
    cuda-cuobjdump=12.9.82=hffce074_1 \
    cuda-nvcc-tools=12.9.86=he02047a_2 \
    cuda-driver-dev_linux-64=12.9.79=h3f2d84a_0

if [[ ! -e $STACKS/rocrand/librocrand.so.1 ]]; then
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    chmod a+rwx "$unpacked" # apt downloads as its own user
    (cd "$unpacked" && { apt-get download -qq librocrand1 || { apt-get update -qq && apt-get download -qq librocrand1; }; } && dpkg -x ./*.deb .)
    install -D "$unpacked"/usr/lib/*/librocrand.so.1 "$STACKS/rocrand/librocrand.so.1"
fi
