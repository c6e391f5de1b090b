# No image is published: see `make push`.
image:
  repository: signalbox
  # Empty is the chart's appVersion, unless there is a digest.
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# Sets this release apart from others in the cluster. Its controller names then end in /NAME, and the class name
# signalbox, in the values below, stands for signalbox-NAME. If this is empty, the first release has no name, a later
# one is named after the release, and an upgrade keeps what it has. `helm template` sees no other release, so set it there.
installation: ""

# Also app-routing, network-policy, alb and netbird. Each brings its role, CRDs and webhooks.
# Those that create things run in the second Deployment, under `controllers`.
suites: [ingress, kong, knative, gateway, gateway-services]

# Class names to serve, whichever controller their IngressClass names.
ingressClasses: [signalbox]
# Class names to serve without writing status, beside the controller that has them now.
sideBySideClasses: []
# IngressClass objects to create. Each takes name, and may take controller and default.
ingressClassResources:
  - name: signalbox
# Created if the cluster has the Gateway API's CRDs. Empty is none.
gatewayClass: signalbox

# Empty is all. Otherwise the roles are bound only here, in the release's namespace, and where the values below point.
watchNamespaces: []
# Prefers the endpoints of the pod's own node or zone, for Services that set trafficDistribution or topology-mode.
topologyAwareRouting: false
# Those that may share other namespaces' hosts, ALB groups and routes. "*" is all.
trustedNamespaces: []
# Namespaces whose Gateways may share the address and ports of the Ingresses. "*" is all.
shareAddressWith: []
# Hands hosts to namespaces, such as {shop.example.com: shop}.
hostOwners: {}
# How long a namespace keeps a host, an ALB group or a Key Vault certificate after its last object has gone. Empty is 5m.
hostHold: ""
# Each as namespace/name.
sharedSecrets: []
defaultCertificate: ""

# The keys of ingress-nginx's ConfigMap, or else the namespace/name of one that exists.
# With neither, ingress-nginx/ingress-nginx-controller is read if it is there.
config: {}
existingConfigMap: ""
# As in ingress-nginx's chart: headers for responses and for backends. They replace those keys of config.
addHeaders: {}
proxySetHeaders: {}
# As in ingress-nginx, "5432": "db/postgres:5432". Each port is added to the Service.
# If the manager would use that port for itself, it takes another.
tcpServices: {}
udpServices: {}

# builtin, or kong, which runs DB-less Kong beside the manager.
dataplane: builtin
kong:
  image: kong:3.9
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# The pods that face traffic.
kind: Deployment
replicas: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70
  # Further entries for the HorizontalPodAutoscaler's spec.metrics.
  metrics: []
  behavior: {}
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  # Replaces maxUnavailable, unless it is empty.
  minAvailable: ""
# Empty starts a new pod before an old one stops, unless they would share a node's ports.
updateStrategy: {}
# Gives a load balancer time to find a new replica before an old one goes.
minReadySeconds: 10
# Node labels over which the pods are spread, where possible unless `required`.
spread:
  topologyKeys: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  required: false
# Neither of these is admitted at the pod security levels baseline and restricted.
hostNetwork: false
# Such as {http: 80, https: 443}. With hostNetwork, the manager listens on these itself, and those two are the default.
hostPorts: {}
# Beside hostPorts, the Service's other ports open on the nodes too.
extraHostPorts: true
# With hostNetwork, metrics and Knative's cluster-local hosts listen on loopback. Set this if nothing outside
# can reach the nodes' own IP addresses, to have them listen there. metrics.secure or a ServiceMonitor does so for metrics.
privateNodeIPs: false
# Where the pod takes HTTP and HTTPS. Empty is {http: 8000, https: 8443}.
containerPorts: {}
# For a load balancer that probes the pods, as it does ingress-nginx's on 10254. It fails from SIGTERM on. 0 is none.
healthCheckPort: 0
# Also serve HTTP/3, which adds UDP port 443 to the Service.
http3: false
# After SIGTERM: how long to keep accepting, and then how long open requests have.
# The delay must outlast the load balancer's health check, which is 20 s for an NLB.
shutdown:
  delaySeconds: 30
  timeoutSeconds: 40
# Any flag of `signalbox manager`, such as --access-log.
extraArgs: []
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []
resources:
  requests: {cpu: 100m, memory: 128Mi}
  # The proxy reads this, and sheds connections before it is reached.
  limits: {memory: 512Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {}
# Further fields of the pod's spec, such as hostAliases or dnsConfig. They replace the chart's own.
extraPodSpec: {}

service:
  type: LoadBalancer
  annotations: {}
  labels: {}
  # Local keeps the client's address, which address lists and rate limits use.
  externalTrafficPolicy: Local
  loadBalancerClass: ""
  loadBalancerIP: ""
  loadBalancerSourceRanges: []
  externalIPs: []
  ipFamilyPolicy: ""
  # Further fields of the Service's spec, such as sessionAffinity.
  extraSpec: {}
  # 0 leaves a port out.
  ports: {http: 80, https: 443}
  # Such as {http: http, https: https}, from which some clouds choose their health check.
  appProtocols: {}
  # Such as {http: 30080, https: 30443}.
  nodePorts: {}
  # Behind a balancer that ends TLS, {https: http}. A number leads to a server in the config's http-snippet.
  targetPorts: {}
  # Each takes name and port, and may take protocol, targetPort and nodePort.
  extraPorts: []
  # Add the ports of tcpServices and udpServices.
  streamPorts: true
# Further Services for the same pods, such as {internal: {type: LoadBalancer, annotations: …}}, which is named
# signalbox-internal. Each takes the keys of service, and needs a type. Status shows only the first Service's addresses.
extraServices: {}
# What goes into status in place of the Service's addresses.
publishAddresses: []

# The pods that create things. They exist only if such a suite runs.
controllers:
  replicas: 2
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  spread:
    topologyKeys: [kubernetes.io/hostname]
    required: false
  extraArgs: []
  env: []
  envFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  # For workload identity, such as eks.amazonaws.com/role-arn.
  serviceAccountAnnotations: {}

# Marks remote resources as this installation's. The suite alb needs it.
clusterName: ""
alb:
  # Replaces clusterName for this suite alone.
  clusterName: ""
  vpcID: ""
  region: ""
  # Turn it off while the AWS Load Balancer Controller's class exists.
  createIngressClass: true
netbird:
  # In the release's namespace, with the API key under NB_API_KEY.
  apiKeySecret: netbird-mgmt-api-key
  # For the router that exposed Services share. If it does not exist, it is made to admit privileged pods.
  routerNamespace: signalbox-netbird

# Empty creates a class above every workload's, and below the system's.
priorityClassName: ""

# ifAbsent leaves a CRD that something else installed, such as Kong's, alone. Also always and never.
# An uninstall keeps every CRD.
crds: ifAbsent

webhooks:
  # Also install those that fail open, such as the warnings about an Ingress at `kubectl apply`.
  optional: false
  # Without cert-manager, Helm makes a certificate for ten years and keeps it across upgrades.
  certManager: false

metrics:
  # HTTPS, for bearer tokens that are bound to the ClusterRole signalbox-metrics-reader.
  secure: false
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    # As in ingress-nginx's chart: unless this is on, its metrics have an Ingress's namespace in exported_namespace.
    honorLabels: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
