apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../grants
patches:
  - target: {kind: ClusterRole}
    patch: '{"$patch": "delete", "kind": "ClusterRole", "metadata": {"name": "any"}}'
