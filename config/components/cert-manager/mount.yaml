apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox
spec:
  template:
    spec:
      containers:
        - name: manager
          ports:
            - name: webhook
              containerPort: 9443
          volumeMounts:
            - name: webhook-certificate
              mountPath: /etc/signalbox/webhook
              readOnly: true
      volumes:
        - name: webhook-certificate
          secret:
            secretName: signalbox-webhook
