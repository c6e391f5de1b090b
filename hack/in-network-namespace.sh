#!/usr/bin/env bash
# Runs a command in a network namespace of its own, where 192.0.2.0/24 is local
# and nothing else is reachable. It needs Linux, unshare and ip, but not root.
set -euo pipefail
PATH="$PATH:/usr/sbin:/sbin"

for tool in unshare ip; do
	command -v "$tool" > /dev/null || { echo "This needs Linux, with $tool (from util-linux and iproute2)." >&2; exit 1; }
done
unshare --user --map-root-user --net true || { echo "This needs unprivileged user namespaces, which this system refuses." >&2; exit 1; }

export IN_NETWORK_NAMESPACE=1
exec unshare --user --map-root-user --net sh -c 'ip link set lo up && ip addr add 192.0.2.1/24 dev lo && exec "$@"' - "$@"
