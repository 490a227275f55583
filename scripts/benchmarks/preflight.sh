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
source scripts/lib/verdict.sh

# compare MPI LAUNCHER: both forms against hello, in one allocation.
compare() {
    local hello=$work/hello-$1 form=0 ours theirs ratio
    "mpicc.$1" fixtures/programs/hello.c -o "$hello"
    scripts/slurm-lab run timeout --kill-after 5 600 env -i PATH=/usr/bin:/bin salloc --quiet -N2 -n2 \
        hyperfine --shell=none --style none --warmup 2 --runs "${RUNS:-20}" --export-csv "$work/times" \
        "$2 $hello" "'$mpidoctor' preflight -- $2 $hello" "$2 '$mpidoctor' preflight $hello" 2>"$work/log" ||
        { cat "$work/log" >&2 && exit 2; }
    local names=("preflight -- ${2%% -*} hello" "${2%% -*} mpidoctor preflight hello")
    # The columns are command, mean, stddev and median.
    while read -r ours theirs ratio; do
        row "$ratio <= 1.5" "$1: \`${names[form++]}\`" "$ours ms" "hello: $theirs ms" "${ratio}x, at most 1.5x"
    done < <(awk -F, 'NR == 2 { hello = $4 } NR > 2 { printf "%.0f %.0f %.2f\n", $4 * 1000, hello * 1000, $4 / hello }' "$work/times")
}

# merge NODES: prints the seconds, the megabytes and the report's lines for 100 ranks on each node.
merge() {
    "$simulator" write /usr/bin/lmp "$1" 100 >"$work/records"
    local start=$EPOCHREALTIME
    /usr/bin/time --format %M --output "$work/peak" "$simulator" read /usr/bin/lmp <"$work/records" >"$work/report"
    awk -v start="$start" -v end="$EPOCHREALTIME" -v lines="$(wc -l <"$work/report")" \
        '{ printf "%.2f %.0f %d\n", end - start, $1 * 1024 / 1e6, lines }' "$work/peak"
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
