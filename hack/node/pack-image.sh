#!/usr/bin/env bash
# Prints an image archive whose one layer is a folder, for load-image.sh.
#
# Usage: pack-image.sh FOLDER NAME:TAG COMMAND...
set -euo pipefail

folder=$1 tag=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tar --create --file="$work/layer.tar" --directory="$folder" --owner=0 --group=0 --mode=a+rX .
digest=$(sha256sum "$work/layer.tar" | cut -d ' ' -f 1)
command=$(printf '"%s",' "$@")
cat >"$work/config.json" <<JSON
{"architecture": "amd64", "os": "linux", "config": {"Cmd": [${command%,}]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
JSON
cat >"$work/manifest.json" <<JSON
[{"Config": "config.json", "RepoTags": ["$tag"], "Layers": ["layer.tar"]}]
JSON
tar --create --directory="$work" manifest.json config.json layer.tar
