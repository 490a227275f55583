# shellcheck shell=bash disable=SC2034 # the benchmark exits with $missed
# A benchmark's table rows, each with its verdict.

missed=0

# row CONDITION CELL...: CONDITION is an awk expression that holds when the target is met.
row() {
    local verdict=met
    awk "BEGIN { exit !($1) }" || verdict=missed missed=1
    printf '| %s ' "${@:2}" "$verdict"
    echo "|"
}
