# shellcheck shell=bash disable=SC2034 # the benchmark reads $turns
# Times commands in turns, since a shared machine's speed drifts within seconds.

# in_turns ROUNDS COMMAND...: fills the array `turns` with hyperfine's commands.
in_turns() {
    local round
    turns=()
    for ((round = 0; round < $1; round++)); do turns+=("${@:2}"); done
}

# medians COMMANDS CSV: for each of that many commands, its median milliseconds over the rounds.
medians() {
    local command
    for ((command = 0; command < $1; command++)); do
        # The columns are command, mean, stddev and median.
        awk -F, -v of="$1" -v command="$command" 'NR > 1 && (NR - 2) % of == command { print $4 * 1000 }' "$2" |
            sort -g | awk '{ all[NR] = $1 } END { printf "%.1f ", all[int((NR + 1) / 2)] }'
    done
    echo
}

ratio() { awk "BEGIN { printf \"%.2f\", $1 / $2 }"; }
