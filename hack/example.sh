#!/usr/bin/env bash
# Regenerates the example modules under docs, with the versions that the root module requires.
set -euo pipefail
cd "$(dirname "$0")/.."
root=github.com/signalbox-dev/signalbox

# start FOLDER MODULE TOOL...
start() {
	cp go.mod go.sum "$1"
	go -C "$1" mod edit -module="$2" -require="$root@v0.0.0" -replace="$root=../.."
	for tool in "${@:3}"; do
		go -C "$1" mod edit -tool="$root/generators/cmd/$tool"
	done
}

# generate FOLDER FLAG...
generate() {
	go run ./generators/cmd/controllers -dir "$1" "${@:2}"
	go -C "$1" mod tidy
}

start docs/example example.com/aliases controllers
generate docs/example -name example

start docs/cronjob example.com/cronjobs controllers
go -C docs/cronjob get github.com/robfig/cron/v3@v3.0.1
generate docs/cronjob -name cronjobs

start docs/database example.com/databases controllers deploy image
generate docs/database -name databases -deployment
