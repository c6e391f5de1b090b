apiVersion: v1
kind: Service
metadata:
  name: blog
  annotations:
    kubernetes.azure.com/ingress-host: blog.example.test
    kubernetes.azure.com/tls-cert-keyvault-uri: https://example-vault.vault.azure.net/certificates/blog
    kubernetes.azure.com/insecure-disable-osm: "true"
spec:
  selector:
    app: blog
  ports:
    - name: http
      port: 80
      targetPort: 8080
