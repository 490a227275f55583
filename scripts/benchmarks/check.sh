#!/bin/bash
# `libs` and `check` on Debian's LAMMPS, each beside the tool that a user would otherwise run.
# Prints a Markdown table, and exits 1 if a target is missed. Run scripts/setup-tests first, and keep the machine quiet.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/loopback.sh

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
program=/usr/bin/lmp
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mpicc.openmpi fixtures/programs/hello.c -o "$work/hello"
source scripts/lib/verdict.sh

# compare RUNS LIMIT ARGUMENTS PEER-NAME PEER-COMMAND: the ratio of the median times must be within LIMIT.
compare() {
    local ours theirs ratio
    on_loopback hyperfine --shell=none --style none --warmup 3 --runs "$1" --export-csv "$work/times" \
        "'$mpidoctor' $3 $program" "$5" 2>"$work/log" || { cat "$work/log" >&2 && exit 2; }
    # The columns are command, mean, stddev and median.
    read -r ours theirs ratio < <(awk -F, 'NR > 1 { ms[NR] = $4 * 1000 }
        END { printf "%.1f %.1f %.3f\n", ms[2], ms[3], ms[2] / ms[3] }' "$work/times")
    row "$ratio <= $2" "\`$3\`" "$ours ms" "$4" "$theirs ms" "${ratio}x, at most ${2}x"
}

peak_megabytes() {
    on_loopback /usr/bin/time --format %M --output "$work/peak" "$@" >/dev/null
    awk '{ printf "%.0f", $1 * 1024 / 1e6 }' "$work/peak"
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; medians on a warm cache"
echo
echo "| mpidoctor, on lmp | | Peer | | Target | |"
echo "| --- | --- | --- | --- | --- | --- |"
compare 100 0.5 libs "\`ldd\`" "ldd $program"
compare 100 1 "check --static" "\`ldd -r\`" "ldd -r $program"
ours=$(peak_megabytes "$mpidoctor" check --static $program)
row "$ours <= 99" "\`check --static\`, peak memory" "$ours MB" "\`ldd -r\`" "$(peak_megabytes ldd -r $program) MB" "under 100 MB"
compare 20 1.5 check "\`mpirun -n 2 hello\`" "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 $work/hello"
exit "$missed"
