#!/bin/bash
# Another gfortran, programs that choose their code by CPU, and the mpi4py wheel that chooses its MPI at import.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/install.sh

apt_install python3-dev python3-venv
conda_prefix gfortran-7 gfortran_impl_linux-64=7.5.0
conda_prefix gromacs-2026 'gromacs=2026.3=nompi_h*'
# A virtual environment of Debian's Python, whichever python3 is first on PATH.
PATH=/usr/bin:$PATH python_tools python-wheels mpi4py==4.1.2 numpy==2.4.6
