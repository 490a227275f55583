#!/bin/bash
# `triage` on large logs, beside ripgrep searching the same file for the same fragments.
# Prints a Markdown table, and exits 1 if a target is missed. Needs 1.2 GB in TMPDIR, and a quiet machine.
set -euo pipefail
cd "$(dirname "$0")/../.."

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
missed=0

# Writes the fragments, and 10 MB of each kind of log.
python3 - "$work" <<'PYTHON'
import random
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

work = Path(sys.argv[1])
pages = [tomllib.loads(page.read_text()) for page in Path("checks").glob("*/*.toml")]
fragments = {signature["text"] for page in pages for signature in page.get("signatures", [])}
(work / "fragments").write_text("\n".join(sorted(fragments)) + "\n")
cases = "".join(log.read_text() for log in sorted(Path("fixtures/logs/cases").glob("*/job.log")))
random.seed(1)


def solver() -> str:
    rank, step, value = random.randrange(512), random.randrange(10**6), random.random()
    return random.choice([
        f"{rank:4}: {step:8} {value:.8f} {-7 * value:.8f} {value / 3:.8f} {value * 99:.6f}\n",
        f"{rank:4}: Solving for p, Initial residual = {value:.6e}, No Iterations {step % 90}\n",
        f"{rank:4}: step {step}: continuity error = {value:.3e}, wrote block to output/field_{step}.h5\n",
    ])


def flood() -> str:
    return f"[cn{random.randrange(64):03}:{random.randrange(10**5)}] Read -1, expected 32416, errno = 1\n"


kinds: dict[str, Callable[[], str]] = {
    "solver": solver,
    "flood": flood,
    "errors": lambda: cases,
    "one-line": lambda: solver().replace("\n", " "),
}
for kind, text in kinds.items():
    with open(work / f"{kind}.part", "w") as part:
        size = 0
        while size < 10**7:
            size += part.write(text())
PYTHON

# make_log KIND PARTS: the cause is in the middle, where only the sieve can find it.
make_log() {
    for ((part = 0; part < $2; part++)); do
        cat "$work/$1.part"
        ((part != $2 / 2)) || printf ' mpirun: symbol lookup error: undefined symbol: hwloc_topology_init '
    done >"$work/log"
}

# Prints the median seconds of each command.
seconds() {
    hyperfine --shell=none --style none --ignore-failure --output pipe --warmup 1 --runs 3 \
        --export-csv "$work/times" "$@" 2>/dev/null
    awk -F, 'NR > 1 { printf "%.3f ", $4 } END { print "" }' "$work/times"
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores; $(wc -l <"$work/fragments") fragments; medians on a warm cache"
echo
echo "| 1 GB of | \`triage\` | \`rg -icFf\` | Ratio (at most 2) | Against 100 MB (at most 12) | Peak memory (under 100 MB) | |"
echo "| --- | --- | --- | --- | --- | --- | --- |"
for kind in solver flood errors one-line; do
    make_log $kind 10
    read -r small < <(seconds "'$mpidoctor' triage $work/log")
    make_log $kind 100
    read -r ours theirs < <(seconds "'$mpidoctor' triage $work/log" "rg --no-config -icFf $work/fragments $work/log")
    /usr/bin/time --quiet --format %M --output "$work/peak" "$mpidoctor" triage "$work/log" >"$work/report" || true
    grep -q wrong-hwloc "$work/report" || { echo "triage missed the planted cause in the $kind log" >&2 && exit 2; }
    awk -v kind=$kind -v small="$small" -v ours="$ours" -v theirs="$theirs" '{
        megabytes = $1 * 1024 / 1e6
        met = ours <= 2 * theirs && ours <= 12 * small && megabytes < 100
        printf "| %s | %.2f s | %.2f s | %.2f | %.1f | %.0f MB | %s |\n", kind, ours, theirs, ours / theirs, ours / small, megabytes, met ? "met" : "missed"
        exit !met
    }' "$work/peak" || missed=1
done
exit "$missed"
