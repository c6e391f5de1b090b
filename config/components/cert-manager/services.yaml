apiVersion: v1
kind: Service
metadata:
  name: signalbox-webhook
  namespace: signalbox-system
spec:
  selector:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: proxy
  ports:
    - name: https
      port: 443
      targetPort: webhook
---
apiVersion: v1
kind: Service
metadata:
  name: signalbox-controllers-webhook
  namespace: signalbox-system
spec:
  selector:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: controllers
  ports:
    - name: https
      port: 443
      targetPort: webhook
