# What `make deploy` applies. This file is yours: add patches for replicas, resources or flags here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../operator
