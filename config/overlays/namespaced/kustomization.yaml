# Serves only the namespaces team-a and team-b, and can read no other's Secrets but its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../manager
  - ../../rbac/ingress/cluster-scope
  - signalbox-system
  # One folder for each namespace in --watch-namespace.
  - team-a
  - team-b
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=ingress}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--watch-namespace=team-a,team-b"}
