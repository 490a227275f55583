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
source scripts/lib/timing.sh
source scripts/lib/verdict.sh

# compare ROUNDS LIMIT ARGUMENTS PEER-NAME PEER-COMMAND: the ratio of the median times must be within LIMIT.
compare() {
    local ours theirs
    in_turns "$1" "'$mpidoctor' $3 $program" "$5"
    on_loopback hyperfine --shell=none --style none --warmup 1 --runs 3 --export-csv "$work/times" \
        "${turns[@]}" 2>"$work/log" || { cat "$work/log" >&2 && exit 2; }
    read -r ours theirs < <(medians 2 "$work/times")
    row "$ours / $theirs <= $2" "\`$3\`" "$ours ms" "$4" "$theirs ms" "$(ratio "$ours" "$theirs")x, at most ${2}x"
}

peak_megabytes() {
    on_loopback /usr/bin/time --format %M --output "$work/peak" "$@" >/dev/null
    awk '{ printf "%.0f", $1 * 1024 / 1e6 }' "$work/peak"
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; medians on a warm cache"
echo
echo "| mpidoctor, on lmp | | Peer | | Target | |"
echo "| --- | --- | --- | --- | --- | --- |"
compare 31 0.5 libs "\`ldd\`" "ldd $program"
compare 31 1 "check --static" "\`ldd -r\`" "ldd -r $program"
ours=$(peak_megabytes "$mpidoctor" check --static $program)
row "$ours <= 99" "\`check --static\`, peak memory" "$ours MB" "\`ldd -r\`" "$(peak_megabytes ldd -r $program) MB" "under 100 MB"
compare 7 1.5 check "\`mpirun -n 2 hello\`" "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 $work/hello"
exit "$missed"
