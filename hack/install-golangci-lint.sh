#!/usr/bin/env bash
# Installs bin/golangci-lint: ready-made if micromamba is there, else from source.
set -euo pipefail

readonly version=2.12.2
bin=$(cd "$(dirname "$0")/.." && pwd)/bin
mkdir -p "$bin/_tools"
rm -f "$bin/golangci-lint"

echo "Installing golangci-lint $version into bin/." >&2
if command -v micromamba >/dev/null; then
	prefix=$bin/_tools/golangci-lint
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "golangci-lint=$version"
	cp "$prefix/bin/golangci-lint" "$bin/golangci-lint"
	rm -rf "$prefix"
else
	GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
