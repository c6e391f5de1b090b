# Needs the component controllers before it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../rbac/gateway-services
patches:
  - target: {kind: Deployment, name: signalbox-controllers}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=gateway-services}
