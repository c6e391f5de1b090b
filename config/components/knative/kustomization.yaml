apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../rbac/knative
  - service.yaml
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=knative}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cluster-local-service=$(POD_NAMESPACE)/signalbox-cluster-local}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: cluster-local, containerPort: 8001}}
