apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../rbac/ingress
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=ingress}
