#!/bin/bash
# `check --static` at the usual size and at ten times that, beside `ldd -r`, and its file-system calls beside the loader's.
# Prints Markdown tables, and exits 1 if a target is missed. Run scripts/setup-tests first, and keep the machine quiet.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/large.sh

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
missed=0

# measure BUILDER ARGUMENTS...: prints mpidoctor's milliseconds and megabytes, and the milliseconds of ldd -r.
measure() (
    cd "$(mktemp -d -p "$work")"
    "$@"
    [[ -f path ]] && LD_LIBRARY_PATH=$(<path) && export LD_LIBRARY_PATH
    hyperfine --shell=none --style none --warmup 1 --runs 5 --export-csv times.csv \
        "'$mpidoctor' check --static ./app" "ldd -r ./app" 2>log || { cat log >&2 && exit 2; }
    /usr/bin/time --format %M --output peak "$mpidoctor" check --static ./app >/dev/null
    awk -F, -v kb="$(<peak)" 'NR > 1 { ms[NR] = $4 * 1000 }
        END { printf "%.1f %.0f %.1f\n", ms[2], kb * 1024 / 1e6, ms[3] }' times.csv
)

# growth WHAT "USUAL" "TENFOLD": linear is at most 10 times the time and memory, with a fifth more for noise.
growth() {
    local usual tenfold verdict=met
    # shellcheck disable=SC2086 # each holds a builder and its arguments
    usual=$(measure $2) && tenfold=$(measure $3) || exit 2
    read -ra usual <<<"$usual"
    read -ra tenfold <<<"$tenfold"
    awk "BEGIN { exit !(${tenfold[0]} <= 12 * ${usual[0]} && ${tenfold[1]} <= 12 * ${usual[1]}) }" || verdict=missed missed=1
    echo "| $1 | ${usual[0]} to ${tenfold[0]} ms | ${usual[1]} to ${tenfold[1]} MB | ${usual[2]} to ${tenfold[2]} ms | $verdict |"
}

calls() {
    strace -f -e trace=%file,%fstat,getdents64 -o "$work/calls" "$@" >/dev/null
    grep -v '"/proc/' "$work/calls" | grep -c '('
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; medians on a warm cache"
echo
echo "| Growth | \`check --static\` | Peak memory | \`ldd -r\` | Linear |"
echo "| --- | --- | --- | --- | --- |"
growth "200 to 2,000 libraries in 5 folders" "many_libraries 200 5" "many_libraries 2000 5"
growth "50 to 500 folders for 500 libraries" "many_libraries 500 50" "many_libraries 500 500"
growth "both: 200 in 50 to 2,000 in 500" "many_libraries 200 50" "many_libraries 2000 500"
growth "300 MB to 3 GB of debug data" "large_binary 300 .debug_info" "large_binary 3000 .debug_info"
growth "300 MB to 3 GB of constants" "large_binary 300 .rodata" "large_binary 3000 .rodata"
echo
echo "| File-system calls on lmp, with start-up and without /proc | |"
echo "| --- | --- |"
echo "| The loader | $(calls /lib64/ld-linux-x86-64.so.2 --list /usr/bin/lmp) |"
echo "| \`--version\`, which only starts mpidoctor | $(calls "$mpidoctor" --version) |"
echo "| \`libs\` | $(calls "$mpidoctor" libs /usr/bin/lmp) |"
echo "| \`check --static\`, with MPI's plugins and the host | $(calls "$mpidoctor" check --static /usr/bin/lmp) |"
exit "$missed"
