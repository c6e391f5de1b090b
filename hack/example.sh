#!/usr/bin/env bash
# Regenerates the module in docs/example, with the versions that the root module requires.
set -euo pipefail
cd "$(dirname "$0")/.."
root=github.com/signalbox-dev/signalbox

cp go.mod go.sum docs/example
go -C docs/example mod edit -module=example.com/aliases -require="$root@v0.0.0" -replace="$root=../.." \
	-tool="$root/generators/cmd/controllers"
go run ./generators/cmd/controllers -dir docs/example -name example
go -C docs/example mod tidy
