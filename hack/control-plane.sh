#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl, first installing
# them into bin/ if need be.
#
# Usage: control-plane.sh [KUBERNETES_MINOR_VERSION]
# Without a version, KUBEBUILDER_ASSETS wins if it is set.
set -euo pipefail

readonly default_version=1.34
readonly setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3

if [[ $# -eq 0 && -n ${KUBEBUILDER_ASSETS:-} ]]; then
	for program in kube-apiserver etcd kubectl; do
		if [[ ! -x $KUBEBUILDER_ASSETS/$program ]]; then
			echo "KUBEBUILDER_ASSETS ($KUBEBUILDER_ASSETS) holds no $program: correct it, or unset it to install one." >&2
			exit 1
		fi
	done
	echo "$KUBEBUILDER_ASSETS"
	exit
fi

version=${1:-$default_version}
source "$(dirname "$0")/tools.sh"
prefix=$tools/kubernetes-$version

install() {
	if command -v micromamba >/dev/null; then
		from_conda "$prefix" "kubernetes-server=$version" "kubernetes-client=$version" etcd
		return
	fi
	GOBIN=$bin go install "$setup_envtest"
	assets=$("$bin/setup-envtest" use "$version.x" --bin-dir "$prefix.download" --print path)
	# setup-envtest leaves its folder read-only, which would defeat `make clean`.
	chmod -R u+w "$prefix.download"
	mkdir -p "$prefix"
	mv "$assets" "$prefix/bin"
	rm -rf "$prefix.download"
}

install_once "$prefix" "Kubernetes $version and etcd" install
echo "$prefix/bin"
