# A controller as it looks after some years in production.
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge}
spec:
  replicas: 7
  selector: {matchLabels: {role: edge}}
  template:
    metadata:
      labels: {role: edge}
      annotations: {prometheus.io/port: "10254", example.test/team: edge, kubectl.kubernetes.io/restartedAt: "2026-01-01T00:00:00Z"}
    spec:
      terminationGracePeriodSeconds: 600
      hostAliases: [{ip: 192.0.2.9, hostnames: [auth.test]}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {role: edge}}}
      containers:
        - name: controller
          args: [/nginx-ingress-controller, "--configmap=$(POD_NAMESPACE)/edge", "--validating-webhook=:8443"]
          env: [{name: TZ, value: UTC}]
          ports: [{name: http, containerPort: 80}, {name: webhook, containerPort: 8443}, {name: metrics, containerPort: 10254}]
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
          lifecycle: {preStop: {exec: {command: [sh, -c, "sleep 60; /wait-shutdown"]}}}
        - name: logs
---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec: {type: LoadBalancer, selector: {role: edge}, ports: [{name: http, port: 80, targetPort: http}]}
---
apiVersion: v1
kind: Service
metadata: {name: edge-admission}
spec: {selector: {role: edge}, ports: [{port: 443, targetPort: webhook}]}
---
apiVersion: v1
kind: Service
metadata: {name: edge-metrics, labels: {scrape: edge}}
spec: {selector: {role: edge}, ports: [{port: 10254, targetPort: metrics}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: edge}
data: {add-headers: ingress-nginx/headers}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: headers}
data: {X-Frame-Options: DENY}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: edge}
spec:
  scaleTargetRef: {kind: Deployment, name: edge}
  minReplicas: 3
  maxReplicas: 20
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: edge}
spec: {minAvailable: 2, selector: {matchLabels: {role: edge}}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: edge, labels: {release: prometheus}}
spec: {selector: {matchLabels: {scrape: edge}}, endpoints: [{port: metrics, interval: 15s}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-ingress, namespace: shop}
spec:
  podSelector: {}
  ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}}]}]
