#!/usr/bin/env bash
# Prints the project's own build tags, comma-separated, so that no tagged file escapes
# the linter. Given a tag, prints instead the packages that have a file with that tag.
set -euo pipefail
cd "$(dirname "$0")/.."

sources=(--include='*.go' --exclude-dir=bin --exclude-dir=docs --exclude-dir=testdata --exclude-dir=.git .)

if [[ $# -eq 1 ]]; then
	grep -rlE "^//go:build (.*[ (])?$1([ )].*)?$" "${sources[@]}" | sed 's|/[^/]*$||' | sort -u
	exit
fi

reserved=$(go tool dist list | tr / '\n' | sort -u | paste -sd '|' -)
{ grep -rhE '^//go:build ' "${sources[@]}" || true; } | cut -d ' ' -f 2- | tr -cs 'a-z0-9_.' '\n' |
	awk -v reserved="^($reserved|unix|cgo|race|ignore.*|go1.*)$" 'NF && $0 !~ reserved' | sort -u | paste -sd , -
