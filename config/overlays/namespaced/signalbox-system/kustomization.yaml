# The manager follows the Service of --publish-service here. The roles also come in here, once.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: signalbox-system
resources:
  - ../grants
