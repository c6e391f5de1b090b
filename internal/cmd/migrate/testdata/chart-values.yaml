# The name of every value that ingress-nginx's chart 4.15.1 has or reads, each with a sample that is not its default.
commonLabels: {"a": "b"}
controller.addHeaders: {"a": "b"}
controller.admissionWebhooks.annotations: {"a": "b"}
controller.admissionWebhooks.certManager.admissionCert.duration: "other"
controller.admissionWebhooks.certManager.admissionCert.revisionHistoryLimit: 1
controller.admissionWebhooks.certManager.enabled: true
controller.admissionWebhooks.certManager.issuerRef: "other"
controller.admissionWebhooks.certManager.rootCert.duration: "other"
controller.admissionWebhooks.certManager.rootCert.revisionHistoryLimit: 1
controller.admissionWebhooks.certificate: "other"
controller.admissionWebhooks.createSecretJob.activeDeadlineSeconds: 1
controller.admissionWebhooks.createSecretJob.name: "other"
controller.admissionWebhooks.createSecretJob.resources: {"a": "b"}
controller.admissionWebhooks.createSecretJob.securityContext.allowPrivilegeEscalation: true
controller.admissionWebhooks.createSecretJob.securityContext.capabilities.drop: ["other"]
controller.admissionWebhooks.createSecretJob.securityContext.readOnlyRootFilesystem: false
controller.admissionWebhooks.createSecretJob.securityContext.runAsGroup: 65533
controller.admissionWebhooks.createSecretJob.securityContext.runAsNonRoot: false
controller.admissionWebhooks.createSecretJob.securityContext.runAsUser: 65533
controller.admissionWebhooks.createSecretJob.securityContext.seccompProfile.type: "other"
controller.admissionWebhooks.createSecretJob.volumeMounts: ["other"]
controller.admissionWebhooks.createSecretJob.volumes: ["other"]
controller.admissionWebhooks.enabled: false
controller.admissionWebhooks.extraEnvs: ["other"]
controller.admissionWebhooks.failurePolicy: "other"
controller.admissionWebhooks.key: "other"
controller.admissionWebhooks.labels: {"a": "b"}
controller.admissionWebhooks.name: "other"
controller.admissionWebhooks.namespaceSelector: {"a": "b"}
controller.admissionWebhooks.objectSelector: {"a": "b"}
controller.admissionWebhooks.patch.enabled: false
controller.admissionWebhooks.patch.image.digest: "other"
controller.admissionWebhooks.patch.image.image: "other"
controller.admissionWebhooks.patch.image.pullPolicy: "other"
controller.admissionWebhooks.patch.image.tag: "other"
controller.admissionWebhooks.patch.labels: {"a": "b"}
controller.admissionWebhooks.patch.networkPolicy.enabled: true
controller.admissionWebhooks.patch.nodeSelector: {"a": "b"}
controller.admissionWebhooks.patch.podAnnotations: {"a": "b"}
controller.admissionWebhooks.patch.priorityClassName: "other"
controller.admissionWebhooks.patch.rbac.create: false
controller.admissionWebhooks.patch.runtimeClassName: "other"
controller.admissionWebhooks.patch.securityContext: {"a": "b"}
controller.admissionWebhooks.patch.serviceAccount.automountServiceAccountToken: false
controller.admissionWebhooks.patch.serviceAccount.create: false
controller.admissionWebhooks.patch.serviceAccount.name: "other"
controller.admissionWebhooks.patch.tolerations: ["other"]
controller.admissionWebhooks.patchWebhookJob.activeDeadlineSeconds: 1
controller.admissionWebhooks.patchWebhookJob.name: "other"
controller.admissionWebhooks.patchWebhookJob.resources: {"a": "b"}
controller.admissionWebhooks.patchWebhookJob.securityContext.allowPrivilegeEscalation: true
controller.admissionWebhooks.patchWebhookJob.securityContext.capabilities.drop: ["other"]
controller.admissionWebhooks.patchWebhookJob.securityContext.readOnlyRootFilesystem: false
controller.admissionWebhooks.patchWebhookJob.securityContext.runAsGroup: 65533
controller.admissionWebhooks.patchWebhookJob.securityContext.runAsNonRoot: false
controller.admissionWebhooks.patchWebhookJob.securityContext.runAsUser: 65533
controller.admissionWebhooks.patchWebhookJob.securityContext.seccompProfile.type: "other"
controller.admissionWebhooks.patchWebhookJob.volumeMounts: ["other"]
controller.admissionWebhooks.patchWebhookJob.volumes: ["other"]
controller.admissionWebhooks.port: 8444
controller.admissionWebhooks.service.annotations: {"a": "b"}
controller.admissionWebhooks.service.clusterIP: "other"
controller.admissionWebhooks.service.externalIPs: ["other"]
controller.admissionWebhooks.service.loadBalancerIP: "other"
controller.admissionWebhooks.service.loadBalancerSourceRanges: ["other"]
controller.admissionWebhooks.service.servicePort: 444
controller.admissionWebhooks.service.type: "other"
controller.admissionWebhooks.timeoutSeconds: "other"
controller.affinity: {"nodeAffinity": {}}
controller.allowSnippetAnnotations: true
controller.annotations: {"a": "b"}
controller.autoscaling.annotations: {"a": "b"}
controller.autoscaling.behavior: {"scaleDown": {"stabilizationWindowSeconds": 9}}
controller.autoscaling.enabled: true
controller.autoscaling.maxReplicas: 12
controller.autoscaling.minReplicas: 2
controller.autoscaling.targetCPUUtilizationPercentage: 51
controller.autoscaling.targetMemoryUtilizationPercentage: 51
controller.autoscalingTemplate: [{"type": "Pods"}]
controller.config: {"a": "b"}
controller.configAnnotations: {"a": "b"}
controller.configMapNamespace: "other"
controller.containerName: "other"
controller.containerPort.http: 81
controller.containerPort.https: 444
controller.containerSecurityContext: {"a": "b"}
controller.customTemplate.configMapKey: "other"
controller.customTemplate.configMapName: "other"
controller.disableLeaderElection: true
controller.dnsConfig: {"searches": ["a.test"]}
controller.dnsPolicy: "other"
controller.electionID: "other"
controller.electionTTL: "other"
controller.enableAnnotationValidations: false
controller.enableMimalloc: false
controller.enableTopologyAwareRouting: true
controller.extraArgs: {"a": "b"}
controller.extraContainers: ["other"]
controller.extraEnvs: ["other"]
controller.extraInitContainers: ["other"]
controller.extraModules: ["other"]
controller.extraVolumeMounts: ["other"]
controller.extraVolumes: ["other"]
controller.healthCheckHost: "other"
controller.healthCheckPath: "other"
controller.hostAliases: [{"ip": "192.0.2.9"}]
controller.hostNetwork: true
controller.hostPort.enabled: false
controller.hostPort.ports.http: 81
controller.hostPort.ports.https: 444
controller.hostname: {"a": "b"}
controller.image.allowPrivilegeEscalation: true
controller.image.chroot: true
controller.image.digest: "other"
controller.image.digestChroot: "other"
controller.image.image: "other"
controller.image.pullPolicy: "other"
controller.image.readOnlyRootFilesystem: true
controller.image.runAsGroup: 83
controller.image.runAsNonRoot: false
controller.image.runAsUser: 102
controller.image.seccompProfile.type: "other"
controller.image.tag: "other"
controller.ingressClass: "other"
controller.ingressClassByName: true
controller.ingressClassResource.aliases: ["other"]
controller.ingressClassResource.annotations: {"a": "b"}
controller.ingressClassResource.controllerValue: "other"
controller.ingressClassResource.default: true
controller.ingressClassResource.enabled: false
controller.ingressClassResource.name: "other"
controller.ingressClassResource.parameters: {"a": "b"}
controller.keda.apiVersion: "other"
controller.keda.behavior: {"a": "b"}
controller.keda.cooldownPeriod: 301
controller.keda.enabled: true
controller.keda.fallback: "other"
controller.keda.maxReplicas: 12
controller.keda.minReplicas: 2
controller.keda.pollingInterval: 31
controller.keda.restoreToOriginalReplicaCount: true
controller.keda.scaledObject.annotations: {"a": "b"}
controller.keda.triggers: ["other"]
controller.kind: "DaemonSet"
controller.labels: {"a": "b"}
controller.lifecycle.preStop.exec.command: ["other"]
controller.livenessProbe.failureThreshold: 6
controller.livenessProbe.httpGet.path: "other"
controller.livenessProbe.httpGet.port: 10255
controller.livenessProbe.httpGet.scheme: "other"
controller.livenessProbe.initialDelaySeconds: 11
controller.livenessProbe.periodSeconds: 11
controller.livenessProbe.successThreshold: 2
controller.livenessProbe.timeoutSeconds: 2
controller.maxUnavailable: 2
controller.maxmindLicenseKey: "other"
controller.metrics.enabled: true
controller.metrics.port: 10255
controller.metrics.portName: "other"
controller.metrics.prometheusRule.additionalLabels: {"a": "b"}
controller.metrics.prometheusRule.annotations: {"a": "b"}
controller.metrics.prometheusRule.enabled: true
controller.metrics.prometheusRule.namespace: "other"
controller.metrics.prometheusRule.rules: ["other"]
controller.metrics.service.annotations: {"a": "b"}
controller.metrics.service.clusterIP: "other"
controller.metrics.service.enabled: false
controller.metrics.service.externalIPs: ["other"]
controller.metrics.service.externalTrafficPolicy: "other"
controller.metrics.service.labels: {"a": "b"}
controller.metrics.service.loadBalancerIP: "other"
controller.metrics.service.loadBalancerSourceRanges: ["other"]
controller.metrics.service.nodePort: "other"
controller.metrics.service.servicePort: 10255
controller.metrics.service.type: "other"
controller.metrics.serviceMonitor.additionalLabels: {"a": "b"}
controller.metrics.serviceMonitor.annotations: {"a": "b"}
controller.metrics.serviceMonitor.enabled: true
controller.metrics.serviceMonitor.honorLabels: true
controller.metrics.serviceMonitor.jobLabel: "other"
controller.metrics.serviceMonitor.labelLimit: 1
controller.metrics.serviceMonitor.labelNameLengthLimit: 1
controller.metrics.serviceMonitor.labelValueLengthLimit: 1
controller.metrics.serviceMonitor.metricRelabelings: ["other"]
controller.metrics.serviceMonitor.namespace: "other"
controller.metrics.serviceMonitor.namespaceSelector: {"a": "b"}
controller.metrics.serviceMonitor.relabelings: ["other"]
controller.metrics.serviceMonitor.sampleLimit: 1
controller.metrics.serviceMonitor.scrapeInterval: "other"
controller.metrics.serviceMonitor.scrapeTimeout: "other"
controller.metrics.serviceMonitor.targetLabels: ["other"]
controller.metrics.serviceMonitor.targetLimit: 1
controller.minAvailable: 2
controller.minReadySeconds: 60
controller.name: "other"
controller.networkPolicy.enabled: true
controller.nodeSelector: {"a": "b"}
controller.podAnnotations: {"a": "b"}
controller.podLabels: {"a": "b"}
controller.podSecurityContext: {"a": "b"}
controller.priorityClassName: "other"
controller.progressDeadlineSeconds: 1
controller.proxySetHeaders: {"a": "b"}
controller.publishService.enabled: false
controller.publishService.pathOverride: "other"
controller.readinessProbe.failureThreshold: 4
controller.readinessProbe.httpGet.path: "other"
controller.readinessProbe.httpGet.port: 10255
controller.readinessProbe.httpGet.scheme: "other"
controller.readinessProbe.initialDelaySeconds: 11
controller.readinessProbe.periodSeconds: 11
controller.readinessProbe.successThreshold: 2
controller.readinessProbe.timeoutSeconds: 2
controller.replicaCount: 5
controller.reportNodeInternalIp: true
controller.resizePolicy: ["other"]
controller.resources.requests.cpu: "1"
controller.resources.requests.memory: "1Gi"
controller.runtimeClassName: "other"
controller.scope.enabled: true
controller.scope.namespace: "other"
controller.scope.namespaceSelector: "other"
controller.service.allocateLoadBalancerNodePorts: false
controller.service.annotations: {"a": "b"}
controller.service.appProtocol: false
controller.service.clusterIP: "other"
controller.service.clusterIPs: ["other"]
controller.service.enableHttp: false
controller.service.enableHttps: false
controller.service.enabled: false
controller.service.external.enabled: false
controller.service.external.labels: {"a": "b"}
controller.service.externalIPs: ["other"]
controller.service.externalTrafficPolicy: "other"
controller.service.healthCheckNodePort: 30005
controller.service.internal.allocateLoadBalancerNodePorts: false
controller.service.internal.annotations: {"a": "b"}
controller.service.internal.appProtocol: false
controller.service.internal.clusterIP: "other"
controller.service.internal.clusterIPs: ["other"]
controller.service.internal.enabled: false
controller.service.internal.externalIPs: ["other"]
controller.service.internal.externalTrafficPolicy: "other"
controller.service.internal.healthCheckNodePort: 30005
controller.service.internal.ipFamilies: ["other"]
controller.service.internal.ipFamilyPolicy: "other"
controller.service.internal.labels: {"a": "b"}
controller.service.internal.loadBalancerClass: "other"
controller.service.internal.loadBalancerIP: "other"
controller.service.internal.loadBalancerSourceRanges: ["other"]
controller.service.internal.nodePorts.http: 30001
controller.service.internal.nodePorts.https: 30002
controller.service.internal.nodePorts.tcp: {"5432": 30003}
controller.service.internal.nodePorts.udp: {"53": 30004}
controller.service.internal.ports.http: 81
controller.service.internal.ports.https: 444
controller.service.internal.sessionAffinity: "other"
controller.service.internal.targetPorts.http: 81
controller.service.internal.targetPorts.https: 444
controller.service.internal.trafficDistribution: "other"
controller.service.internal.type: "other"
controller.service.ipFamilies: ["other"]
controller.service.ipFamilyPolicy: "other"
controller.service.labels: {"a": "b"}
controller.service.loadBalancerClass: "other"
controller.service.loadBalancerIP: "other"
controller.service.loadBalancerSourceRanges: ["other"]
controller.service.nodePorts.http: 30001
controller.service.nodePorts.https: 30002
controller.service.nodePorts.tcp: {"5432": 30003}
controller.service.nodePorts.udp: {"53": 30004}
controller.service.ports.http: 81
controller.service.ports.https: 444
controller.service.sessionAffinity: "other"
controller.service.targetPorts.http: 81
controller.service.targetPorts.https: 444
controller.service.trafficDistribution: "other"
controller.service.type: "other"
controller.shareProcessNamespace: true
controller.startupProbe: "other"
controller.sysctls: {"a": "b"}
controller.tcp.annotations: {"a": "b"}
controller.tcp.configMapNamespace: "other"
controller.terminationGracePeriodSeconds: 301
controller.tolerations: [{"key": "a"}]
controller.topologySpreadConstraints: [{"topologyKey": "a"}]
controller.udp.annotations: {"a": "b"}
controller.udp.configMapNamespace: "other"
controller.unhealthyPodEvictionPolicy: "other"
controller.updateStrategy: {"a": "b"}
controller.watchIngressWithoutClass: true
defaultBackend.affinity: {"a": "b"}
defaultBackend.autoscaling.annotations: {"a": "b"}
defaultBackend.autoscaling.enabled: true
defaultBackend.autoscaling.maxReplicas: 3
defaultBackend.autoscaling.minReplicas: 2
defaultBackend.autoscaling.targetCPUUtilizationPercentage: 51
defaultBackend.autoscaling.targetMemoryUtilizationPercentage: 51
defaultBackend.containerSecurityContext: {"a": "b"}
defaultBackend.enabled: true
defaultBackend.extraArgs: {"a": "b"}
defaultBackend.extraConfigMaps: ["other"]
defaultBackend.extraEnvs: ["other"]
defaultBackend.extraVolumeMounts: ["other"]
defaultBackend.extraVolumes: ["other"]
defaultBackend.image.allowPrivilegeEscalation: true
defaultBackend.image.image: "other"
defaultBackend.image.pullPolicy: "other"
defaultBackend.image.readOnlyRootFilesystem: false
defaultBackend.image.runAsGroup: 65535
defaultBackend.image.runAsNonRoot: false
defaultBackend.image.runAsUser: 65535
defaultBackend.image.seccompProfile.type: "other"
defaultBackend.image.tag: "other"
defaultBackend.labels: {"a": "b"}
defaultBackend.livenessProbe.failureThreshold: 4
defaultBackend.livenessProbe.initialDelaySeconds: 31
defaultBackend.livenessProbe.periodSeconds: 11
defaultBackend.livenessProbe.successThreshold: 2
defaultBackend.livenessProbe.timeoutSeconds: 6
defaultBackend.maxUnavailable: "other"
defaultBackend.minAvailable: 2
defaultBackend.minReadySeconds: 1
defaultBackend.name: "other"
defaultBackend.networkPolicy.enabled: true
defaultBackend.nodeSelector: {"a": "b"}
defaultBackend.podAnnotations: {"a": "b"}
defaultBackend.podLabels: {"a": "b"}
defaultBackend.podSecurityContext: {"a": "b"}
defaultBackend.port: 8081
defaultBackend.priorityClassName: "other"
defaultBackend.readinessProbe.failureThreshold: 7
defaultBackend.readinessProbe.initialDelaySeconds: 1
defaultBackend.readinessProbe.periodSeconds: 6
defaultBackend.readinessProbe.successThreshold: 2
defaultBackend.readinessProbe.timeoutSeconds: 6
defaultBackend.replicaCount: 2
defaultBackend.resources: {"a": "b"}
defaultBackend.runtimeClassName: "other"
defaultBackend.service.annotations: {"a": "b"}
defaultBackend.service.clusterIP: "other"
defaultBackend.service.clusterIPs: ["other"]
defaultBackend.service.externalIPs: ["other"]
defaultBackend.service.loadBalancerIP: "other"
defaultBackend.service.loadBalancerSourceRanges: ["other"]
defaultBackend.service.servicePort: 81
defaultBackend.service.type: "other"
defaultBackend.serviceAccount.automountServiceAccountToken: false
defaultBackend.serviceAccount.create: false
defaultBackend.serviceAccount.name: "other"
defaultBackend.tolerations: ["other"]
defaultBackend.topologySpreadConstraints: ["other"]
defaultBackend.unhealthyPodEvictionPolicy: "other"
defaultBackend.updateStrategy: {"a": "b"}
dhParam: "other"
fullnameOverride: "other"
global.image.registry: "other"
imagePullSecrets: ["other"]
nameOverride: "other"
namespaceOverride: "other"
portNamePrefix: "other"
rbac.create: false
rbac.scope: true
revisionHistoryLimit: 11
serviceAccount.annotations: {"a": "b"}
serviceAccount.automountServiceAccountToken: false
serviceAccount.create: false
serviceAccount.name: "other"
tcp: {"22": "a/b:22"}
udp: {"22": "a/b:22"}
