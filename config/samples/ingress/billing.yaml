# Broken on purpose: there is no Service named billing. The path answers 503 and the
# Ingress gets a Warning Event, while the rest of the host is served.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: billing
spec:
  ingressClassName: signalbox
  rules:
    - host: shop.example.test
      http:
        paths:
          - path: /billing
            pathType: Prefix
            backend:
              service:
                name: billing
                port:
                  number: 80
