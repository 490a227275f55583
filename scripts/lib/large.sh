# shellcheck shell=bash
# Programs far larger than usual, for the tests and the benchmark of scale. Each builds in the current folder.

# many_libraries LIBRARIES FOLDERS: ./app needs that many libraries, dealt over that many folders, which ./path lists.
many_libraries() {
    local i flags=() folders=() copies=()
    echo 'int part(void) { return 0; }' | gcc -xc - -shared -o part.so
    for ((i = 0; i < $2; i++)); do folders+=("$PWD/d$i"); done
    mkdir "${folders[@]}" link
    for ((i = 0; i < $1; i++)); do
        copies+=("d$((i % $2))/libpart$i.so")
        flags+=("-lpart$i")
    done
    printf '%s\n' "${copies[@]}" | xargs -n 500 sh -c 'tee "$@" <part.so >/dev/null' sh
    ln "${copies[@]}" link
    echo 'int part(void); int main(void) { return part(); }' |
        gcc -xc - -Llink -Wl,--no-as-needed "${flags[@]}" -o app
    (IFS=: && echo "${folders[*]}" >path)
}

# large_binary MEGABYTES SECTION: ./app calls MPI, and its SECTION is a hole of that size at the end of the file.
large_binary() {
    local table index start=$((1 << 20)) size=$(($1 << 20)) value shift bytes=
    echo 'int MPI_Init(int *, char ***); int main(void) { return MPI_Init(0, 0); }' | mpicc.openmpi -g -xc - -o app
    table=$(readelf -h app | awk '/Start of section headers/ { print $5 }')
    index=$(readelf -SW app | sed -n "s/^ *\[ *\([0-9]*\)\] \\$2 .*/\1/p")
    for value in $start $size; do
        for shift in {0..56..8}; do bytes+=$(printf '\\x%02x' $((value >> shift & 255))); done
    done
    # A section header has 64 bytes, with the offset and the size from byte 24 on.
    printf '%b' "$bytes" | dd of=app bs=1 seek=$((table + index * 64 + 24)) conv=notrunc status=none
    truncate -s $((start + size)) app
}
