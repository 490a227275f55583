#!/bin/bash
# `bench` beside a plain C program, `tune` on planted causes, and three MPIs side by side.
# Prints Markdown, and exits 1 if a target is missed. Run scripts/setup-tests first, and keep the machine quiet.
# Name some of the parts to run only those: accuracy, planted, untouched, mpis.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/loopback.sh

mpidoctor=$(realpath "${MPIDOCTOR:-target/release/mpidoctor}")
stacks=${MPIDOCTOR_TEST_STACKS:-/opt/mpidoctor-stacks}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source scripts/lib/verdict.sh
declare -A names=([openmpi]="Open MPI" [mpich]=MPICH)
for mpi in "${!names[@]}"; do "mpicc.$mpi" -O2 fixtures/programs/speed.c -o "$work/$mpi"; done

# with SETTINGS COMMAND...: SETTINGS are shell lines.
with() {
    on_loopback env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 bash -c "$1"$'\n''exec "$@"' bash "${@:2}"
}
json() { python3 -c "import json, sys; report = json.load(open(sys.argv[1])); print($1)" "$work/report"; }
median() { sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }
calculate() { awk "BEGIN { printf \"$1\", $2 }"; }

# plain MPI SETTINGS TEST BYTES: the median of three runs of the C program.
plain() {
    for _ in 1 2 3; do with "$2" "mpirun.$1" -n 2 "$work/$1" "$3" "$4" 0.1; done | median
}

accuracy() {
    echo "| MPI | Figure | \`bench\` | Plain C | Median difference in a pair | Within 10% |"
    echo "| --- | --- | --- | --- | --- | --- |"
    local mpi case test bytes unit pair ours theirs ratio start seconds
    for mpi in openmpi mpich; do
        for case in "latency 8 us" "bandwidth 4194304 MB/s"; do
            read -r test bytes unit <<<"$case"
            # A virtual machine's speed changes from second to second, so each figure is set against its neighbour in time.
            for ((pair = 0; pair < ${PAIRS:-25}; pair++)); do
                ours=$(with "" "$mpidoctor" bench "$work/$mpi" --tests "$test" --sizes "$bytes" --format csv | awk -F, 'NR == 2 { print $3 }')
                theirs=$(with "" "mpirun.$mpi" -n 2 "$work/$mpi" "$test" "$bytes" 0.4)
                echo "$ours $theirs $(calculate %.4f "$ours / $theirs")"
            done >"$work/pairs"
            ours=$(cut -d' ' -f1 "$work/pairs" | median) theirs=$(cut -d' ' -f2 "$work/pairs" | median) ratio=$(cut -d' ' -f3 "$work/pairs" | median)
            row "$ratio >= 0.9 && $ratio <= 1.1" "${names[$mpi]}" "$test, $bytes B" \
                "$(calculate %.5g "$ours") $unit" "$(calculate %.5g "$theirs") $unit" "$(calculate %+.1f%% "($ratio - 1) * 100")"
        done
    done
    echo
    echo "| Default \`bench\` on two ranks | Time | Within 15 s |"
    echo "| --- | --- | --- |"
    start=$EPOCHREALTIME
    with "" "$mpidoctor" bench /usr/bin/lmp >/dev/null
    seconds=$(calculate %.1f "$EPOCHREALTIME - $start")
    row "$seconds <= 15" "LAMMPS, Open MPI" "$seconds s"
}

# plant MPI CAUSE ID KIND TEST BYTES SETTINGS
plant() {
    local healthy slow tuned named share
    with "export $7" "$mpidoctor" tune "$work/$1" --only "$4" --format json >"$work/report"
    named=$(json "next((finding['id'] for finding in report['findings']), 'nothing')")
    healthy=$(plain "$1" "" "$5" "$6") slow=$(plain "$1" "export $7" "$5" "$6")
    tuned=$(plain "$1" "export $7"$'\n'"$(json "chr(10).join(report['shell'])")" "$5" "$6")
    share=$(calculate %.1f "($slow - $tuned) / ($slow - $healthy) * 100")
    row "$share >= 80 && \"$named\" == \"$3\"" "${names[$1]}" "$2" "\`$named\`" "$5, $6 B" \
        "$(calculate %.4g "$healthy")" "$(calculate %.4g "$slow")" "$(calculate %.4g "$tuned")" "$share%"
}

planted() {
    echo "| MPI | Planted | \`tune\` names | Plain C, us | Healthy | Planted | Tuned | Loss recovered | At least 80% |"
    echo "| --- | --- | --- | --- | --- | --- | --- | --- | --- |"
    plant openmpi "TCP inside a node" tcp-within-node transport latency 8 "OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo"
    plant mpich "TCP inside a node" tcp-within-node transport latency 8 "MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self"
    plant openmpi "two ranks on one core" ranks-share-core binding latency 8 \
        "OMPI_MCA_hwloc_base_cpu_set=0 OMPI_MCA_hwloc_base_binding_policy=core:overload-allowed"
    plant mpich "two ranks on one core" ranks-share-core binding latency 8 HYDRA_BINDING=user:0,0
    plant openmpi "pipelined bcast, 128 B segments" forced-algorithm-slow collectives bcast 1048576 \
        "OMPI_MCA_coll_tuned_use_dynamic_rules=1 OMPI_MCA_coll_tuned_bcast_algorithm=pipeline OMPI_MCA_coll_tuned_bcast_algorithm_segmentsize=128"
    plant mpich "pipelined tree allreduce, 512 B chunks" forced-algorithm-slow collectives allreduce 1048576 \
        "MPIR_CVAR_DEVICE_COLLECTIVES=none MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM=nb MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM=tsp_tree MPIR_CVAR_IALLREDUCE_TREE_PIPELINE_CHUNK_SIZE=512"
}

# Whatever `tune` claims on an untouched stack is run again in the C program, at the case of its largest gain.
untouched() {
    echo "| Untouched | \`tune\` says | Plain C, default | Plain C, tuned | No false claim |"
    echo "| --- | --- | --- | --- | --- |"
    local mpi claims test bytes before after
    for mpi in openmpi mpich; do
        with "" "$mpidoctor" tune "$work/$mpi" --budget 15 --collectives bcast,allreduce --format json >"$work/report"
        claims=$(json "chr(10).join('{test} {bytes}'.format(**finding['gains'][0]) for finding in report['findings'] if 'gains' in finding)")
        [[ $claims ]] || { row 1 "${names[$mpi]}" "keep the defaults" "" "" && continue; }
        while read -r -u 3 test bytes; do
            before=$(plain "$mpi" "" "$test" "$bytes") after=$(plain "$mpi" "$(json "chr(10).join(report['shell'])")" "$test" "$bytes")
            row "\"$test\" == \"bandwidth\" ? $after > $before : $after < $before" "${names[$mpi]}" "faster $test of $bytes B" "$before" "$after"
        done 3<<<"$claims"
    done
}

mpis() {
    echo '```'
    with "" "$mpidoctor" bench --mpi "$work/openmpi" --mpi "$work/mpich" --mpi "$stacks/intel-2021" --time 0.02 --timeout 20
    echo '```'
}

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo), $(nproc) cores, Linux $(uname -r | cut -d- -f1)"
(($#)) || set -- accuracy planted untouched mpis
for part; do
    echo
    case $part in
    accuracy) accuracy ;;
    planted) planted ;;
    untouched) untouched ;;
    mpis) mpis ;;
    *) echo "there is no part $part" >&2 && exit 2 ;;
    esac
done
exit "$missed"
