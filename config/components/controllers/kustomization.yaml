# The second Deployment. List it once, before the components of the suites that create things.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../controllers
