#!/usr/bin/env bash
# Installs the benchmark's peers into bin/, and its load generators from Debian.
set -euo pipefail
PATH="$PATH:/usr/sbin:/sbin"

readonly peers=(traefik=3.7.1 nginx=1.31)
prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/_tools/peers

fail() { echo "$*" >&2; exit 1; }

[[ $(uname) == Linux ]] || fail "The benchmark needs Linux, for its network namespace."

missing=()
for pair in wrk:wrk h2load:nghttp2-client ip:iproute2; do
	command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
if ((${#missing[@]})); then
	if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
		fail "The benchmark needs the packages ${missing[*]}. On Debian or Ubuntu: sudo apt-get install ${missing[*]}"
	fi
	echo "Installing ${missing[*]}." >&2
	apt-get update -qq >&2
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
fi

if [[ $(cat "$prefix/installed" 2>/dev/null) != "${peers[*]}" ]]; then
	command -v micromamba >/dev/null || fail "The benchmark takes ${peers[*]} from conda-forge: install micromamba."
	echo "Installing ${peers[*]} into bin/." >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${peers[@]}" >&2
	echo "${peers[*]}" >"$prefix/installed"
fi
