#!/usr/bin/env bash
# Renders a kustomization with an image, and prints, applies or deletes the result.
#
# Usage: deploy.sh render|apply|delete KUSTOMIZATION IMAGE
set -euo pipefail

if [[ $# -ne 3 || ! $1 =~ ^(render|apply|delete)$ ]]; then
	echo "Usage: $0 render|apply|delete KUSTOMIZATION IMAGE" >&2
	exit 2
fi
action=$1 kustomization=$2 image=$3

# The name may hold a registry's port, which a slash always follows.
pattern='^(([A-Za-z0-9.:-]+/)?[a-z0-9._/-]+)(:([A-Za-z0-9_.-]+))?(@(sha256:[0-9a-f]{64}))?$'
if [[ ! $image =~ $pattern ]]; then
	echo "\"$image\" cannot name an image; write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST." >&2
	exit 2
fi
name=${BASH_REMATCH[1]} tag=${BASH_REMATCH[4]} digest=${BASH_REMATCH[6]}
[[ -n $tag$digest ]] || tag=latest

kubectl=${KUBECTL:-$(command -v kubectl || echo "$("$(dirname "$0")/control-plane.sh")/kubectl")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$kubectl" kustomize "$kustomization" >"$work/objects.yaml"
cat >"$work/kustomization.yaml" <<YAML
resources: [objects.yaml]
images:
  - {name: signalbox, newName: "$name", newTag: "$tag", digest: "$digest"}
YAML

if [[ $action == delete ]]; then
	# Deleting either kind would take users' objects with it.
	cat >>"$work/kustomization.yaml" <<'YAML'
patches:
  - target: {kind: CustomResourceDefinition|Namespace}
    patch: '{"$patch": "delete", "kind": "Any", "metadata": {"name": "any"}}'
YAML
fi

case $action in
render) "$kubectl" kustomize "$work" ;;
# Large CRDs overflow the annotation that client-side apply keeps.
apply) "$kubectl" apply --server-side --field-manager=signalbox-deploy --kustomize "$work" ;;
delete) "$kubectl" delete --ignore-not-found --kustomize "$work" ;;
esac
