# A certificate and Services for the admission webhooks. It needs cert-manager in the cluster.
# List it after the controllers component, if you use that.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificate.yaml
  - services.yaml
patches:
  - target: {kind: Deployment, name: "signalbox(-controllers)?"}
    path: mount.yaml
  - target: {kind: Deployment, name: "signalbox(-controllers)?"}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-cert-path=/etc/signalbox/webhook}
