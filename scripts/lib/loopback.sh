# shellcheck shell=bash

# on_loopback COMMAND...: run it for at most ten minutes, in a clean environment, on a network that has only loopback.
on_loopback() {
    local user=()
    ((EUID == 0)) || user=(--map-root-user)
    timeout --kill-after 5 600 env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8 HOME="$HOME" \
        unshare "${user[@]}" --net --uts sh -c 'ip link set lo up && hostname localhost && exec "$@"' sh "$@"
}
