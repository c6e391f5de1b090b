#!/usr/bin/env bash
# Prints the path of moto_server, a stand-in for AWS, first installing it into bin/ if need be.
# MOTO_SERVER wins if it is set.
set -euo pipefail

readonly version=5.1.22

if [[ -n ${MOTO_SERVER:-} ]]; then
	echo "$MOTO_SERVER"
	exit
fi

source "$(dirname "$0")/tools.sh"
prefix=$tools/moto-$version

install() {
	if command -v micromamba >/dev/null; then
		from_conda "$prefix" "moto=$version" flask flask-cors boto3
	else
		python3 -m venv "$prefix"
		"$prefix/bin/pip" install --quiet "moto[server]==$version"
	fi
}

install_once "$prefix" "moto $version" install
echo "$prefix/bin/moto_server"
