#!/usr/bin/env bash
# Gives the emulated node image archives, such as that of `make image`. It works only under run.sh.
#
# Usage: load-image.sh ARCHIVE...
set -euo pipefail

for archive in "$@"; do
	"$(dirname "$0")/exec.sh" ctr --namespace=k8s.io images import - <"$archive"
done
