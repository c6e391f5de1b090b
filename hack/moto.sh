#!/usr/bin/env bash
# Prints the path of moto_server, a stand-in for AWS, first installing it into bin/ if need be.
# MOTO_SERVER wins if it is set.
set -euo pipefail

readonly version=5.1.22

if [[ -n ${MOTO_SERVER:-} ]]; then
	echo "$MOTO_SERVER"
	exit
fi

prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/_tools/moto-$version
mkdir -p "$(dirname "$prefix")"

# Test packages run side by side, and each may get here first.
if command -v flock >/dev/null; then
	exec 9>"$prefix.lock"
	flock 9
fi

if [[ ! -e $prefix/installed ]]; then
	echo "Installing moto $version into bin/." >&2
	rm -rf "$prefix"
	if command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "moto=$version" flask flask-cors boto3 >&2
	else
		python3 -m venv "$prefix"
		"$prefix/bin/pip" install --quiet "moto[server]==$version" >&2
	fi
	touch "$prefix/installed"
fi
echo "$prefix/bin/moto_server"
