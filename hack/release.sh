#!/usr/bin/env bash
# Writes an archive for each platform, and their checksums. Each has the binary, the chart, the manifests and the docs.
#
# Usage: release.sh FOLDER VERSION OS/ARCH...
set -euo pipefail

if [[ $# -lt 3 ]]; then
	echo "Usage: $0 FOLDER VERSION OS/ARCH..." >&2
	exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

archives=()
for platform; do
	name=signalbox-$version-${platform/\//-}
	mkdir -p "$work/$name/docs"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$work/$name/" \
		-ldflags "-s -w -X $(go list -m)/internal/runtime/version.Version=$version" ./internal/cmd/signalbox
	cp -R LICENSE README.md config "$work/$name"
	cp -R docs/README.md docs/guides docs/reference docs/design "$work/$name/docs"
	tar -czf "$out/$name.tar.gz" -C "$work" "$name"
	archives+=("$name.tar.gz")
	echo "$out/$name.tar.gz"
done

cd "$out"
if command -v sha256sum >/dev/null; then sha256sum "${archives[@]}"; else shasum -a 256 "${archives[@]}"; fi >"signalbox-$version.sha256"
