apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: library
spec:
  parentRefs:
    - name: edge
  hostnames: [library.example.test]
  rules:
    - backendRefs:
        - name: catalog
          port: 80
    - matches:
        - headers:
            - name: X-Preview
              value: "yes"
      backendRefs:
        - name: catalog-next
          port: 80
    - matches:
        - path:
            value: /v1
      filters:
        - type: URLRewrite
          urlRewrite:
            path:
              type: ReplacePrefixMatch
              replacePrefixMatch: /api
      backendRefs:
        - name: catalog
          port: 80
---
apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  selector:
    app: catalog
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: catalog-next
spec:
  selector:
    app: catalog-next
  ports:
    - port: 80
      targetPort: 8080
