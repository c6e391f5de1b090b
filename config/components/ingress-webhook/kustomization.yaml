# Shows an Ingress's findings as warnings at kubectl apply. It needs the cert-manager component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../webhook/ingress
