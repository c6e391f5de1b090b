#!/usr/bin/env bash
# Runs a command beside a cluster that has one real node, and stops the cluster when the command ends.
#
# Usage: run.sh COMMAND...
#
# The node's kubelet, kube-proxy and containerd run in a virtual machine, under software emulation, where they
# can alter nothing outside it. The control plane and the command run in a network namespace that reaches only
# that machine. The command gets KUBECONFIG, and kubectl on its PATH. Logs go to bin/node, or to NODE_DIR.
#
#   198.51.100.1     the API server, and the command
#   198.51.100.2     the node
#   198.51.100.64/26 leads to the node, for the status of a LoadBalancer
#   192.0.2.0/24     Services
#   203.0.113.0/24   pods; the cluster has no DNS
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../tools.sh"

if [[ $# -eq 0 ]]; then
	echo "Usage: $0 COMMAND..." >&2
	exit 2
fi

if [[ -z ${NODE_FILES:-} ]]; then
	NODE_FILES=$("$here/install.sh")
	PATH=$("$here/../control-plane.sh" 1.34):$PATH:/usr/sbin:/sbin
	NODE_DIR=${NODE_DIR:-$bin/node}
	mkdir -p "$NODE_DIR"
	NODE_DIR=$(realpath "$NODE_DIR")
	export NODE_FILES NODE_DIR
	# Every process in a PID namespace ends with its first one, however that ends.
	exec flock --verbose --nonblock --no-fork "$NODE_DIR/lock" unshare --net --pid --mount-proc --kill-child "$0" "$@"
fi

dir=$NODE_DIR
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
trap 'exit 130' INT TERM

# Usage: await WHAT COMMAND...
await() {
	local what=$1 deadline=$((SECONDS + 900))
	shift
	until "$@" >"$dir/await.log" 2>&1; do
		if ((SECONDS > deadline)); then
			echo "Gave up waiting for $what; the logs are in $dir." >&2
			cat "$dir/await.log" >&2
			exit 1
		fi
		sleep 2
	done
}

make_network() {
	ip link set lo up
	ip tuntap add tap0 mode tap
	ip address add 198.51.100.1/24 dev tap0
	ip link set tap0 up
	for range in 198.51.100.64/26 192.0.2.0/24 203.0.113.0/24; do
		ip route add "$range" via 198.51.100.2
	done
}

start_control_plane() {
	local token
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
	openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null
	kubectl config set-cluster node --server=https://198.51.100.1:6443 --insecure-skip-tls-verify >/dev/null
	kubectl config set-credentials admin --token="$token" >/dev/null
	kubectl config set-context node --cluster=node --user=admin >/dev/null
	kubectl config use-context node >/dev/null

	etcd --data-dir="$dir/etcd" >"$dir/etcd.log" 2>&1 &
	kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir="$dir/certs" --advertise-address=198.51.100.1 \
		--service-cluster-ip-range=192.0.2.0/24 --token-auth-file="$dir/tokens.csv" --authorization-mode=RBAC --allow-privileged \
		--kubelet-preferred-address-types=InternalIP --service-account-issuer=https://node.test \
		--service-account-key-file="$dir/accounts.key" --service-account-signing-key-file="$dir/accounts.key" >"$dir/kube-apiserver.log" 2>&1 &
	await "the API server" kubectl get namespace default
	# An emulated node can be silent for a long time, and must not lose its pods for that.
	kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --node-monitor-grace-period=20m \
		--root-ca-file="$dir/certs/apiserver.crt" --service-account-private-key-file="$dir/accounts.key" >"$dir/kube-controller-manager.log" 2>&1 &
	kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false >"$dir/kube-scheduler.log" 2>&1 &
}

# The second disk has the node's first process, its settings, and the image of every pod's sandbox.
make_settings_disk() {
	cp -r "$here/guest" "$dir/guest"
	cp "$KUBECONFIG" "$dir/guest/kubeconfig"
	mkdir -p "$dir/busybox/bin"
	cp "$NODE_FILES/busybox" "$dir/busybox/bin/"
	for applet in cat chroot hostname httpd mkdir sh sleep; do
		ln -s busybox "$dir/busybox/bin/$applet"
	done
	"$here/pack-image.sh" "$dir/busybox" node.test/busybox:1 /bin/sleep 2147483647 >"$dir/guest/busybox.tar"
	mke2fs -q -t ext4 -d "$dir/guest" "$dir/guest.disk" 16M >/dev/null
}

start_node() {
	# With snapshot=on, writes go to a temporary file, so every run starts from the same disk.
	# On a busy host, a second processor would spend its time waiting for the first.
	qemu-system-x86_64 -accel tcg -cpu qemu64 -smp 1 -m 4G -display none -monitor none -no-reboot -serial "file:$dir/console.log" \
		-kernel "$NODE_FILES/kernel" -initrd "$NODE_FILES/initrd" \
		-append 'root=/dev/vda rw init=/sbin/node-init console=ttyS0 net.ifnames=0 mitigations=off quiet' \
		-drive "file=$NODE_FILES/disk,format=raw,if=virtio,snapshot=on" -drive "file=$dir/guest.disk,format=raw,if=virtio,readonly=on" \
		-netdev tap,id=net,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=net,romfile= >"$dir/qemu.log" 2>&1 &
	await "the node" kubectl wait --for=condition=Ready node/node-1
	await "the pod node-shell to be admitted" kubectl apply --filename="$here/shell.yaml"
	await "the pod node-shell" "$here/exec.sh" true
}

rm -rf "$dir"/{busybox,cache,certs,etcd,guest,guest.disk,kubeconfig}
echo "Starting the emulated node; its logs are in $dir." >&2
make_network
start_control_plane
make_settings_disk
start_node
echo "The node is ready after ${SECONDS}s." >&2

# In the background, so that a signal is handled at once.
"$@" <&0 &
wait $!
