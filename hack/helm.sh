#!/usr/bin/env bash
# Prints the path of helm, first installing it into bin/ if need be.
#
# Usage: helm.sh [3]
# Without an argument it is Helm 4, unless HELM is set.
set -euo pipefail

version=4.2.0
if [[ ${1:-} == 3 ]]; then
	version=3.19.0
elif [[ -n ${HELM:-} ]]; then
	echo "$HELM"
	exit
fi

source "$(dirname "$0")/tools.sh"
prefix=$tools/helm-$version

install() {
	if command -v micromamba >/dev/null; then
		from_conda "$prefix" "kubernetes-helm=$version"
	else
		GOBIN=$prefix/bin go install "helm.sh/helm/v${version%%.*}/cmd/helm@v$version"
	fi
}

install_once "$prefix" "Helm $version" install
echo "$prefix/bin/helm"
