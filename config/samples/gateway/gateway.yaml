apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: signalbox
spec:
  controllerName: signalbox.dev/gateway-controller
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
spec:
  gatewayClassName: signalbox
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      hostname: "*.example.test"
