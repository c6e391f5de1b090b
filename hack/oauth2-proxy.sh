#!/usr/bin/env bash
# Prints the path of oauth2-proxy: the one on the PATH, or else one that it installs into bin/.
set -euo pipefail

if command -v oauth2-proxy; then
	exit
fi
if ! command -v micromamba >/dev/null; then
	echo "The tests of signing in need oauth2-proxy. Install it, or install micromamba, which then fetches it." >&2
	exit 1
fi

source "$(dirname "$0")/tools.sh"
prefix=$tools/oauth2-proxy

install_once "$prefix" oauth2-proxy from_conda "$prefix" oauth2-proxy
echo "$prefix/bin/oauth2-proxy"
