# Gateways get their addresses from the component gateway-services. The Gateway API's CRDs are installed apart.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../crd/signalbox.dev
  - ../../rbac/gateway
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=gateway}
