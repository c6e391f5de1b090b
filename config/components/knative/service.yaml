apiVersion: v1
kind: Service
metadata:
  name: signalbox-cluster-local
  namespace: signalbox-system
spec:
  selector:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: proxy
  ports:
    - name: http2
      port: 80
      targetPort: cluster-local
      appProtocol: kubernetes.io/h2c
