apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata:
  name: shop
spec:
  services:
    - name: orders
      deploymentApp: orders
      deploymentPort: 8080
      allowedClients:
        - name: storefront
        - name: finance/reports
