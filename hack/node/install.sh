#!/usr/bin/env bash
# Prints the folder that holds the emulated node's kernel and disk, first building them into bin/ if need be.
# It needs root, a Debian host and micromamba. DEBIAN_MIRROR replaces the host's own mirror.
set -euo pipefail
source "$(dirname "$0")/../tools.sh"

readonly release=bookworm kubernetes=1.34
readonly host_packages=(qemu-system-x86 debootstrap e2fsprogs iproute2 openssl)
readonly node_packages=linux-image-cloud-amd64,containerd,runc,containernetworking-plugins,iptables,iproute2,conntrack,kmod,busybox-static
prefix=$tools/node-$release-$kubernetes

if [[ $(id -u) -ne 0 ]] || ! command -v apt-get >/dev/null || ! command -v micromamba >/dev/null; then
	echo "The emulated node needs root, apt-get and micromamba." >&2
	exit 1
fi

if ! dpkg --status "${host_packages[@]}" >/dev/null 2>&1; then
	apt-get update --quiet >&2
	DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${host_packages[@]}" >&2
fi

host_mirror() {
	apt-get update --quiet >&2
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

install() {
	local root=$prefix/root
	mkdir -p "$prefix"
	from_conda "$prefix/programs" "kubernetes-node=$kubernetes"
	# In a mount namespace, whatever debootstrap mounts ends with it.
	unshare --mount debootstrap --arch=amd64 --variant=minbase --include="$node_packages" "$release" "$root" "${DEBIAN_MIRROR:-$(host_mirror)}"
	# These two are only ever run inside the machine.
	cp "$prefix"/programs/bin/{kubelet,kube-proxy} "$root/usr/bin/"
	cp "$root"/boot/vmlinuz-* "$prefix/kernel"
	cp "$root"/boot/initrd.img-* "$prefix/initrd"
	cp "$root/bin/busybox" "$prefix/busybox"
	mkdir "$root/node"
	rm -f "$root"/var/cache/apt/archives/*.deb
	# The first process comes from a second disk, so that changing it needs no new build.
	printf '#!/bin/sh\nmount -o ro /dev/vdb /node && exec /node/init\n' >"$root/sbin/node-init"
	chmod +x "$root/sbin/node-init"
	mke2fs -q -t ext4 -d "$root" "$prefix/disk" 8G
	rm -rf "$root" "$prefix/programs"
}

install_once "$prefix" "the emulated node" install
echo "$prefix"
