apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox-controllers
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: controllers
  template:
    metadata:
      labels:
        app.kubernetes.io/name: signalbox
        app.kubernetes.io/component: controllers
    spec:
      serviceAccountName: signalbox-controllers
      priorityClassName: signalbox
      # Their variables would start with SIGNALBOX_, as those for flags do.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: signalbox
              app.kubernetes.io/component: controllers
      containers:
        - name: manager
          image: signalbox:dev
          args:
            - manager
            - --leader-elect
            - --leader-election-id=signalbox-controllers
            - --runtime-namespace=$(POD_NAMESPACE)
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            # Webhooks keep answering until the API server has stopped calling this pod.
            - --shutdown-delay=10s
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # The component secure-metrics cannot patch a Deployment that is listed after it.
            - name: SIGNALBOX_METRICS_SECURE
              valueFrom:
                configMapKeyRef: {name: signalbox-metrics, key: secure, optional: true}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          # On a busy node a start can take longer than the liveness probe allows, and killing it would add to the load.
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
