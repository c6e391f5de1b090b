apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: web
          image: node.test/backend:1
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 5
            timeoutSeconds: 10
          # As docs/reference/operations.md asks of backends.
          lifecycle:
            preStop:
              sleep: {seconds: 15}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: signalbox
  rules:
    - host: shop.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]
---
# ingress-nginx's class buffers request bodies.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: upload
  annotations: {nginx.ingress.kubernetes.io/proxy-body-size: 100m}
spec:
  ingressClassName: nginx
  rules:
    - host: upload.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]
