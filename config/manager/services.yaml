apiVersion: v1
kind: Service
metadata:
  name: signalbox
spec:
  type: LoadBalancer
  # Keeps the client's address, which address lists and rate limits judge.
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: proxy
  ports:
    - name: http
      port: 80
      targetPort: http
    - name: https
      port: 443
      targetPort: https
---
apiVersion: v1
kind: Service
metadata:
  name: signalbox-metrics
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics say why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: signalbox
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
