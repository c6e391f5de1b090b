#!/usr/bin/env bash
# Prints the folder that holds the source of the last release, from which the tests upgrade.
set -euo pipefail

readonly release=f577826

source "$(dirname "$0")/tools.sh"
prefix=$tools/release-$release

install() {
	if ! git -C "$bin/.." cat-file -e "$release^{commit}"; then
		echo "The upgrade tests need the commit $release; in a shallow clone, run git fetch --unshallow." >&2
		exit 1
	fi
	mkdir -p "$prefix"
	git -C "$bin/.." archive "$release" | tar --extract --directory="$prefix"
}

install_once "$prefix" "the source of $release" install
echo "$prefix"
