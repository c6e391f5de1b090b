apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-settings
data:
  greeting: Hello
---
apiVersion: db.example.com/v1
kind: Database
metadata:
  name: shop
spec:
  image: registry.example.com/kvstore:1
  configMap: shop-settings
