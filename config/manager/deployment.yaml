apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  # Gives a load balancer time to find a new replica before an old one goes.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: proxy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: signalbox
        app.kubernetes.io/component: proxy
    spec:
      serviceAccountName: signalbox
      priorityClassName: signalbox
      # Their variables would start with SIGNALBOX_, as those for flags do.
      enableServiceLinks: false
      # More than --shutdown-delay and --shutdown-timeout together.
      terminationGracePeriodSeconds: 75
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
              app.kubernetes.io/component: proxy
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: signalbox
              app.kubernetes.io/component: proxy
      containers:
        - name: manager
          image: signalbox:dev
          args:
            - manager
            - --leader-elect
            - --runtime-namespace=$(POD_NAMESPACE)
            - --publish-service=$(POD_NAMESPACE)/signalbox
            - --http-address=:8000
            - --https-address=:8443
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            - --tail-port=18081
            - --shutdown-delay=30s
            - --shutdown-timeout=40s
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: http
              containerPort: 8000
            - name: https
              containerPort: 8443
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
              cpu: 100m
              memory: 128Mi
            # The proxy reads this, and sheds connections before it is reached.
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: request-bodies
              mountPath: /tmp
      volumes:
        # For routes that buffer request bodies. It has no size limit, since passing one evicts the pod.
        - name: request-bodies
          emptyDir: {}
