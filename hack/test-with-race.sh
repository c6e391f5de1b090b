#!/usr/bin/env bash
# Runs each package's tests once: under the race detector if listed for it, else plainly.
#
# Usage: test-with-race.sh 'PACKAGES' 'RACE_PACKAGES' go test [FLAG...]
set -euo pipefail

read -ra patterns <<<"$1"
read -ra race_patterns <<<"$2"
shift 2

with_tests() {
	go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "$@" | sort
}

all=$(with_tests "${patterns[@]}")
listed=$(with_tests "${race_patterns[@]}")
plain=$(comm -23 <(echo "$all") <(echo "$listed"))
raced=$(comm -12 <(echo "$all") <(echo "$listed"))

status=0
if [[ -n $plain ]]; then
	xargs "$@" <<<"$plain" || status=1
fi
if [[ -n $raced ]]; then
	# The detector needs cgo. Programs that the tests build do not, and would miss the cache with it.
	CGO_ENABLED=1 xargs "$@" -race -exec 'env CGO_ENABLED=0' <<<"$raced" || status=1
fi
exit $status
