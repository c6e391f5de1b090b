#!/usr/bin/env bash
# Runs a command as root on the emulated node, with this script's standard input. It works only under run.sh.
#
# Usage: exec.sh COMMAND...
set -euo pipefail

# Naming the kubeconfig keeps this away from any other cluster.
exec kubectl --kubeconfig="${NODE_DIR:?this works only under hack/node/run.sh}/kubeconfig" --namespace=kube-system \
	exec --stdin node-shell -- chroot /host /usr/bin/env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
