package migrate

// Advice that the chart's values and the objects' fields share.
const (
	aboutAdminSettings = "set it on Signalbox's objects with a post-renderer, if a tool of yours needs it"
	aboutClusterIP     = "two Services cannot share it, so point its clients at the new Service"
	aboutEnv           = "add to env what Signalbox needs too, such as HTTP_PROXY or TZ"
	aboutKEDA          = "make a ScaledObject for the Deployment signalbox, or set autoscaling"
	aboutModules       = "Signalbox runs no nginx module or template, so any guard in them is lost; see docs/reference/snippets.md"
	aboutNetworkPolicy = "until you write a NetworkPolicy for Signalbox's pods, any pod can reach their ports"
	aboutNodePort      = "two Services cannot share it, so point the balancer at the new Service's"
	aboutPullSecrets   = "copy the Secrets to Signalbox's namespace and list them in imagePullSecrets, if its image needs them"
	aboutRules         = "metrics.prometheusRule has Signalbox's alerts, so keep your own in a PrometheusRule that outlives ingress-nginx"
	aboutSidecars      = "the chart adds no container, so move their work elsewhere, and any guard among them first"
	aboutSysctls       = "set them in extraPodSpec.securityContext, beside the chart's own fields there"
	aboutVolumes       = "Signalbox reads none of nginx's files; extraVolumes and extraVolumeMounts take those that its own flags name"
)

// valueHandlings has every value of ingress-nginx's chart, as of its version 4.15.1.
func valueHandlings() handlings {
	const c = "controller."
	h := handlings{
		"dhParam":                             advise("Signalbox has no finite-field Diffie-Hellman ciphers, so check that no client needs them"),
		"imagePullSecrets":                    advise(aboutPullSecrets),
		"commonLabels":                        carried,
		"defaultBackend":                      {advice: "its pods belong to the old release, so deploy them apart before you uninstall that", onlyIf: "defaultBackend.enabled"},
		c + "annotations":                     advise(aboutAdminSettings),
		c + "autoscaling.annotations":         advise(aboutAdminSettings),
		c + "configAnnotations":               advise(aboutAdminSettings),
		c + "customTemplate":                  advise(aboutModules),
		c + "extraModules":                    advise(aboutModules),
		c + "extraEnvs":                       advise(aboutEnv),
		c + "ingressClassResource.parameters": advise("ingress-nginx reads no parameters, and nor does Signalbox in its classes"),
		c + "keda":                            {advice: aboutKEDA, onlyIf: c + "keda.enabled"},
		c + "maxmindLicenseKey":               advise("Signalbox has no GeoIP, so rules that use it answer 503; see signalbox check"),
		c + "metrics.prometheusRule":          {advice: aboutRules, onlyIf: c + "metrics.prometheusRule.enabled"},
		c + "metrics.service":                 {advice: "scrape the headless Service signalbox-metrics instead", onlyIf: c + "metrics.enabled"},
		c + "metrics.serviceMonitor":          {advice: "beside its interval, labels and honorLabels, add what you need in a ServiceMonitor of your own", onlyIf: c + "metrics.serviceMonitor.enabled"},
		c + "networkPolicy":                   advise(aboutNetworkPolicy),
		c + "podSecurityContext.sysctls":      advise(aboutSysctls),
		c + "resizePolicy":                    advise("Signalbox reads its memory limit at its start, so restart it to resize"),
		c + "sysctls":                         advise(aboutSysctls),
		c + "tcp.annotations":                 advise(aboutAdminSettings),
		c + "udp.annotations":                 advise(aboutAdminSettings),
		c + "unhealthyPodEvictionPolicy":      advise("turn podDisruptionBudget off and write your own, if you need it"),
	}
	h.add(advise(aboutSidecars), c, "extraContainers extraInitContainers")
	h.add(advise(aboutVolumes), c, "extraVolumes extraVolumeMounts")
	h.add(carried, "", "namespaceOverride tcp udp portNamePrefix serviceAccount.annotations defaultBackend.enabled")
	h.add(carried, c, `addHeaders affinity allowSnippetAnnotations autoscaling autoscalingTemplate config containerPort dnsConfig dnsPolicy
		enableTopologyAwareRouting extraArgs healthCheckHost healthCheckPath hostAliases hostNetwork hostPort ingressClass ingressClassByName
		ingressClassResource.aliases ingressClassResource.controllerValue ingressClassResource.name kind labels lifecycle.preStop maxUnavailable
		metrics.serviceMonitor.additionalLabels metrics.serviceMonitor.enabled metrics.serviceMonitor.honorLabels metrics.serviceMonitor.scrapeInterval
		minAvailable minReadySeconds nodeSelector podAnnotations podLabels priorityClassName proxySetHeaders publishService.pathOverride replicaCount
		reportNodeInternalIp resources runtimeClassName scope terminationGracePeriodSeconds tolerations topologySpreadConstraints updateStrategy
		watchIngressWithoutClass`)
	h.add(needless, "", "global fullnameOverride nameOverride rbac revisionHistoryLimit serviceAccount")
	h.add(needless, c, `admissionWebhooks configMapNamespace containerName containerSecurityContext disableLeaderElection electionID electionTTL
		enableAnnotationValidations enableMimalloc hostname image ingressClassResource.annotations ingressClassResource.default ingressClassResource.enabled
		lifecycle livenessProbe metrics.enabled metrics.port metrics.portName name podSecurityContext progressDeadlineSeconds publishService.enabled
		readinessProbe shareProcessNamespace startupProbe tcp.configMapNamespace udp.configMapNamespace`)
	h.add(carried, c+"service.", "enableHttp enableHttps external.enabled external.labels")
	for _, service := range []string{c + "service.", c + "service.internal."} {
		h.add(advise(aboutClusterIP), service, "clusterIP clusterIPs")
		h.add(advise(aboutNodePort), service, "healthCheckNodePort")
		h.add(carried, service, `allocateLoadBalancerNodePorts annotations appProtocol enabled externalIPs externalTrafficPolicy ipFamilies ipFamilyPolicy labels
			loadBalancerClass loadBalancerIP loadBalancerSourceRanges nodePorts ports sessionAffinity targetPorts trafficDistribution type`)
	}
	return h
}

// workloadHandlings has every field of a Deployment's and a DaemonSet's spec. The containers have containerHandlings.
func workloadHandlings() handlings {
	const pod = "template.spec."
	h := handlings{
		"paused":                        advise("Signalbox's Deployment is not paused"),
		pod + "imagePullSecrets":        advise(aboutPullSecrets),
		pod + "initContainers":          advise(aboutSidecars),
		pod + "securityContext.sysctls": advise(aboutSysctls),
	}
	h.add(advise("set it in extraPodSpec if you need it"), pod, `activeDeadlineSeconds hostIPC hostPID hostUsers hostnameOverride nodeName os overhead readinessGates
		resourceClaims resources schedulingGates schedulingGroup setHostnameAsFQDN subdomain workloadRef evictionResponders`)
	h.add(carried, "", "minReadySeconds replicas strategy updateStrategy template.metadata")
	h.add(carried, pod, `affinity containers dnsConfig dnsPolicy hostAliases hostNetwork nodeSelector priorityClassName runtimeClassName schedulerName
		terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes`)
	h.add(needless, "", "progressDeadlineSeconds revisionHistoryLimit selector")
	h.add(needless, pod, `automountServiceAccountToken enableServiceLinks ephemeralContainers hostname preemptionPolicy priority restartPolicy securityContext
		serviceAccount serviceAccountName shareProcessNamespace`)
	return h
}

// containerHandlings has every field of the controller's container.
func containerHandlings() handlings {
	h := handlings{
		"envFrom":       advise(aboutEnv),
		"resizePolicy":  advise("Signalbox reads its memory limit at its start, so restart it to resize"),
		"volumeDevices": advise(aboutVolumes),
	}
	h.add(carried, "", "args command env lifecycle.preStop ports resources volumeMounts")
	h.add(needless, "", `image imagePullPolicy lifecycle livenessProbe name readinessProbe restartPolicy restartPolicyRules securityContext startupProbe
		stdin stdinOnce terminationMessagePath terminationMessagePolicy tty workingDir`)
	return h
}

// serviceHandlings has every field of a Service's spec.
func serviceHandlings() handlings {
	h := handlings{}
	h.add(carried, "", `allocateLoadBalancerNodePorts externalIPs externalTrafficPolicy internalTrafficPolicy ipFamilies ipFamilyPolicy loadBalancerClass loadBalancerIP
		loadBalancerSourceRanges ports publishNotReadyAddresses sessionAffinity sessionAffinityConfig trafficDistribution type`)
	h.add(needless, "", "externalName selector")
	h.add(advise(aboutClusterIP), "", "clusterIP")
	h.add(needless, "", "clusterIPs")
	h.add(advise(aboutNodePort), "", "healthCheckNodePort")
	return h
}
