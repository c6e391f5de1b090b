# An API that needs a key, with a limit for one consumer.
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata:
  name: api-key
plugin: key-auth
config:
  hide_credentials: true
---
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata:
  name: trial-limit
plugin: rate-limiting
config:
  hour: 1000
---
apiVersion: configuration.konghq.com/v1
kind: KongConsumer
metadata:
  name: trial
  annotations:
    kubernetes.io/ingress.class: signalbox
    konghq.com/plugins: trial-limit
username: trial
credentials:
  - trial-key
---
apiVersion: v1
kind: Secret
metadata:
  name: trial-key
  labels:
    konghq.com/credential: key-auth
stringData:
  key: sample-key
---
apiVersion: v1
kind: Service
metadata:
  name: partners
spec:
  selector:
    app: partners
  ports:
    - name: http
      port: 80
      targetPort: 8080
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: partners
  annotations:
    konghq.com/plugins: api-key
    konghq.com/strip-path: "true"
spec:
  ingressClassName: signalbox
  rules:
    - host: partners.example.test
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend:
              service:
                name: partners
                port:
                  number: 80
