package migrate

import (
	"encoding/json"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// chartDefaults are those of the carried values whose default, in ingress-nginx's chart, is not empty.
const chartDefaults = `
controller:
  autoscaling: {minReplicas: 1, maxReplicas: 11, targetCPUUtilizationPercentage: 50, targetMemoryUtilizationPercentage: 50}
  containerPort: {http: 80, https: 443}
  hostPort: {ports: {http: 80, https: 443}}
  ingressClass: nginx
  ingressClassResource: {name: nginx}
  kind: Deployment
  metrics: {serviceMonitor: {scrapeInterval: 30s}}
  minAvailable: 1
  replicaCount: 1
  terminationGracePeriodSeconds: 300
  service:
    enabled: true
    external: {enabled: true}
    type: LoadBalancer
    appProtocol: true
    enableHttp: true
    enableHttps: true
    ipFamilies: [IPv4]
    ports: {http: 80, https: 443}
    targetPorts: {http: http, https: https}
    internal: {appProtocol: true, ipFamilies: [IPv4]}
`

// chartValues are those of ingress-nginx's chart that are carried over.
type chartValues struct {
	NamespaceOverride, PortNamePrefix string
	CommonLabels, TCP, UDP            texts
	DefaultBackend                    struct{ Enabled bool }
	ServiceAccount                    struct{ Annotations texts }
	Controller                        controllerValues
}

type controllerValues struct {
	IngressClass         string
	IngressClassResource struct {
		Name, ControllerValue string
		Aliases               []string
	}
	Config, ExtraArgs, AddHeaders, ProxySetHeaders texts
	HealthCheckHost, HealthCheckPath               string
	PublishService                                 struct{ PathOverride string }
	Scope                                          struct {
		Enabled                      bool
		Namespace, NamespaceSelector string
	}
	AllowSnippetAnnotations, EnableTopologyAwareRouting                bool
	IngressClassByName, ReportNodeInternalIP, WatchIngressWithoutClass bool

	Kind                         string
	ReplicaCount                 *int32
	MinReadySeconds              int32
	UpdateStrategy               document
	MinAvailable, MaxUnavailable *intstr.IntOrString
	Autoscaling                  struct {
		Enabled                                                           bool
		MinReplicas, MaxReplicas                                          int32
		TargetCPUUtilizationPercentage, TargetMemoryUtilizationPercentage number
		Behavior                                                          *autoscalingv2.HorizontalPodAutoscalerBehavior
	}
	AutoscalingTemplate []autoscalingv2.MetricSpec

	Labels, PodLabels, PodAnnotations, NodeSelector texts
	Affinity                                        *corev1.Affinity
	Tolerations                                     []corev1.Toleration
	TopologySpreadConstraints                       []corev1.TopologySpreadConstraint
	DNSConfig                                       *corev1.PodDNSConfig
	DNSPolicy                                       corev1.DNSPolicy
	HostAliases                                     []corev1.HostAlias
	PriorityClassName, RuntimeClassName             string
	TerminationGracePeriodSeconds                   *int64
	Lifecycle                                       *corev1.Lifecycle
	Resources                                       corev1.ResourceRequirements
	HostNetwork                                     bool
	ContainerPort                                   map[string]number
	HostPort                                        struct {
		Enabled bool
		Ports   map[string]number
	}

	Service struct {
		serviceValues
		EnableHTTP, EnableHTTPS bool
		External                struct {
			Enabled bool
			Labels  texts
		}
		Internal serviceValues
	}
	Metrics struct {
		ServiceMonitor struct {
			Enabled, HonorLabels bool
			ScrapeInterval       string
			AdditionalLabels     texts
		}
	}
}

type serviceValues struct {
	corev1.ServiceSpec
	Enabled, AppProtocol bool
	Annotations, Labels  texts
	// These are by name, unlike a ServiceSpec's.
	Ports       map[string]number `json:"ports"`
	TargetPorts texts
	NodePorts   struct {
		HTTP, HTTPS number
		TCP, UDP    map[string]number
	}
}

// texts takes numbers and booleans too, as the chart does.
type texts map[string]string

func (t *texts) UnmarshalJSON(data []byte) error {
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	if *t == nil {
		*t = texts{}
	}
	for key, value := range raw {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		(*t)[key] = text
		// In Helm, null removes a key.
		if string(value) == "null" {
			delete(*t, key)
		}
	}
	return nil
}

// number may be written in quotes. It is zero for "" and null.
type number int32

func (n *number) UnmarshalJSON(data []byte) error {
	text := string(data)
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	if text == "" || text == "null" {
		*n = 0
		return nil
	}
	return json.Unmarshal([]byte(text), (*int32)(n))
}
