# Stands in for Open Service Mesh's CRDs.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingressbackends.policy.openservicemesh.io
spec:
  group: policy.openservicemesh.io
  scope: Namespaced
  names: {kind: IngressBackend, plural: ingressbackends}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshconfigs.config.openservicemesh.io
spec:
  group: config.openservicemesh.io
  scope: Namespaced
  names: {kind: MeshConfig, plural: meshconfigs}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
