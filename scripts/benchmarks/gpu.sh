#!/bin/bash
# `check --static` on three CUDA applications, each beside `cuobjdump -lelf` on its main library.
# Prints a Markdown table, and exits 1 if a check takes more than a fifth of cuobjdump's time.
# Run scripts/setup-tests first, and keep the machine quiet.
set -euo pipefail
cd "$(dirname "$0")/../.."

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
stacks=${MPIDOCTOR_TEST_STACKS:-/opt/mpidoctor-stacks}
times=$(mktemp)
trap 'rm -f "$times"' EXIT
source scripts/lib/timing.sh
source scripts/lib/verdict.sh

# compare NAME PREFIX PROGRAM LIBRARY
compare() {
    local check=("$mpidoctor" check --static --gpu sm_80 --driver 580 "$stacks/$2/$3") ours theirs
    # The applications lack their dependencies, so the check exits 1. Make sure that it did its work.
    [[ $("${check[@]}" --format json || true) == *'"binaries"'* ]] || { echo "no GPU code found in $3" >&2 && exit 2; }
    in_turns 7 "${check[*]@Q}" "'$stacks/cuda-tools/bin/cuobjdump' -lelf '$stacks/$2/$4'"
    hyperfine --shell=none --style none --ignore-failure --warmup 1 --runs 3 --export-csv "$times" "${turns[@]}" 2>/dev/null
    read -r ours theirs < <(medians 2 "$times")
    row "$ours / $theirs < 0.2" "$1" "$ours ms" "$theirs ms" "$(ratio "$ours" "$theirs")x, under 0.2x"
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; medians on a warm cache"
echo
echo "| Application | \`check --static\` | \`cuobjdump -lelf\` | Target | |"
echo "| --- | --- | --- | --- | --- |"
compare "LAMMPS 2024.08.29" cuda-lammps-2024 bin/lmp lib/liblammps.so.0
compare "LAMMPS 2025.07.22" cuda-lammps-2025 bin/lmp lib/liblammps.so.0
compare "GROMACS 2026.3" cuda-gromacs-2026 bin.AVX2_256/gmx_mpi lib.AVX2_256/libgromacs_mpi.so.11
exit "$missed"
