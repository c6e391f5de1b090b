apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: signalbox-webhook
  namespace: signalbox-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: signalbox-webhook
  namespace: signalbox-system
spec:
  secretName: signalbox-webhook
  issuerRef:
    name: signalbox-webhook
  # With the same key, the API server trusts both the old and the renewed certificate while pods reload.
  privateKey:
    rotationPolicy: Never
  dnsNames:
    - signalbox-webhook.signalbox-system.svc
    - signalbox-controllers-webhook.signalbox-system.svc
