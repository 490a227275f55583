#!/bin/bash
# A healthy preflight beside a hello program started by the same line, on a two-node Slurm; then the merge of a
# simulated job of 100,000 ranks. Prints a Markdown table, and exits 1 if a target is missed. Needs root, about 1 GB
# of temporary space, and `cargo build --release --bins --example simulated_job`. Keep the machine quiet.
set -euo pipefail
cd "$(dirname "$0")/../.."

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
simulator=$(dirname "$mpidoctor")/examples/simulated_job
[[ -x $simulator ]] || { echo "$simulator is missing: cargo build --release --bins --example simulated_job" >&2 && exit 2; }
work=$(mktemp -d)
export SLURM_LAB_DIR=$work/lab
trap 'scripts/slurm-lab down; rm -rf "$work"' EXIT
scripts/slurm-lab up 2
source scripts/lib/timing.sh
source scripts/lib/verdict.sh

# compare MPI LAUNCHER: both forms against hello, in one allocation.
compare() {
    local hello=$work/hello-$1 theirs outside inside
    "mpicc.$1" fixtures/programs/hello.c -o "$hello"
    # Over UCX's TCP, MPICH's hello hangs in MPI_Finalize now and then. Such a run is ended, and a median ignores it.
    in_turns "${ROUNDS:-9}" "timeout 3 $2 $hello" "timeout 3 '$mpidoctor' preflight -- $2 $hello" "timeout 3 $2 '$mpidoctor' preflight $hello"
    scripts/slurm-lab run timeout --kill-after 5 300 env -i PATH=/usr/bin:/bin salloc --quiet -N2 -n2 \
        hyperfine --shell=none --style none --ignore-failure --runs 3 --export-csv "$work/times" --export-json "$work/runs" \
        "${turns[@]}" 2>"$work/log" || { cat "$work/log" >&2 && exit 2; }
    python3 -c 'import json, sys
for result in json.load(open(sys.argv[1]))["results"]:
    if " preflight " in result["command"] and any(result["exit_codes"]):
        sys.exit("this failed: " + result["command"])' "$work/runs" || exit 2
    read -r theirs outside inside < <(medians 3 "$work/times")
    row "$outside / $theirs <= 1.5" "$1: \`preflight -- ${2%% -*} hello\`" "$outside ms" "hello: $theirs ms" "$(ratio "$outside" "$theirs")x, at most 1.5x"
    row "$inside / $theirs <= 1.5" "$1: \`${2%% -*} mpidoctor preflight hello\`" "$inside ms" "hello: $theirs ms" "$(ratio "$inside" "$theirs")x, at most 1.5x"
}

# merge NODES: prints the seconds, the megabytes and the report's lines for 100 ranks on each node.
merge() {
    "$simulator" write /usr/bin/lmp "$1" 100 >"$work/records"
    rm -f "$work/peak"
    for _ in 1 2 3; do
        /usr/bin/time --format '%e %M' --append --output "$work/peak" "$simulator" read /usr/bin/lmp <"$work/records" >"$work/report"
    done
    sort -g "$work/peak" | awk -v lines="$(wc -l <"$work/report")" 'NR == 2 { printf "%.2f %.0f %d\n", $1, $2 * 1024 / 1e6, lines }'
    grep -q "$(($1 * 100)) ranks started" "$work/report" && grep -q node-limit-differs "$work/report"
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; medians of two nodes with one rank each"
echo
echo "| | mpidoctor | Peer | Target | |"
echo "| --- | --- | --- | --- | --- |"
compare openmpi "srun -n 2 --mpi=pmix"
compare openmpi "mpirun.openmpi --allow-run-as-root --bind-to none -n 2"
compare mpich "srun -n 2 --mpi=pmi2"
compare mpich "mpirun.mpich -n 2"

merge 250 >"$work/small"
merge 1000 >"$work/large"
read -r quarter _ <"$work/small"
read -r seconds megabytes lines <"$work/large"
growth=$(awk "BEGIN { printf \"%.1f\", $seconds / $quarter }")
row "$seconds <= 2" "merging 100,000 ranks on 1,000 nodes" "$seconds s" "" "under 2 s"
row "$megabytes <= 200" "its peak memory" "$megabytes MB" "" "under 200 MB"
row "$growth <= 5" "its growth" "$seconds s" "25,000 ranks: $quarter s" "${growth}x for 4x the ranks, at most 5x"
row "$lines <= 40" "its report" "$lines lines" "" "at most 40 lines"
exit "$missed"
