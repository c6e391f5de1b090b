# Needs the components controllers and cert-manager before it, and the Secret
# netbird-mgmt-api-key in signalbox-system, with the API key under NB_API_KEY.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../crd/netbird.io
  - ../../rbac/netbird
  - ../../webhook/netbird
patches:
  - target: {kind: Deployment, name: signalbox-controllers}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=netbird}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: NB_API_KEY
          valueFrom:
            secretKeyRef: {name: netbird-mgmt-api-key, key: NB_API_KEY, optional: true}
  # No pod starts while the webhook is down, so it must not stand in the way of its own, or of the cluster's.
  - target: {kind: MutatingWebhookConfiguration, name: signalbox-netbird}
    patch: |
      - op: add
        path: /webhooks/0/objectSelector
        value:
          matchExpressions:
            - {key: app.kubernetes.io/name, operator: NotIn, values: [signalbox]}
      - op: add
        path: /webhooks/0/namespaceSelector
        value:
          matchExpressions:
            - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, cert-manager]}
