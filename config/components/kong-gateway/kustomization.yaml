# Runs DB-less Kong beside the manager in each pod, and gives it the traffic.
# Its Admin API listens on loopback, so credentials and keys never leave the pod.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: signalbox}
    path: sidecar.yaml
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: signalbox
        namespace: signalbox-system
      spec:
        template:
          spec:
            volumes:
              - name: kong
                emptyDir: {sizeLimit: 1Gi}
