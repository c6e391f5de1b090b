# Kong's kinds, without their CRDs: a cluster that has run Kong's controller keeps its own.
# For any other, add ../crd/configuration.konghq.com to resources.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../rbac/kong
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=kong}
