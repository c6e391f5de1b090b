# The suites' roles, and the bindings that each namespace needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../rbac/ingress/namespaced
