package migrate

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// values are those of config/chart.
type values struct {
	Installation         string            `json:"installation,omitempty"`
	SideBySideClasses    []string          `json:"sideBySideClasses,omitempty"`
	WatchNamespaces      []string          `json:"watchNamespaces,omitempty"`
	TopologyAwareRouting bool              `json:"topologyAwareRouting,omitempty"`
	TrustedNamespaces    []string          `json:"trustedNamespaces,omitempty"`
	SharedSecrets        []string          `json:"sharedSecrets,omitempty"`
	DefaultCertificate   string            `json:"defaultCertificate,omitempty"`
	Config               map[string]string `json:"config,omitempty"`
	ExistingConfigMap    string            `json:"existingConfigMap,omitempty"`
	AddHeaders           map[string]string `json:"addHeaders,omitempty"`
	ProxySetHeaders      map[string]string `json:"proxySetHeaders,omitempty"`
	TCPServices          map[string]string `json:"tcpServices,omitempty"`
	UDPServices          map[string]string `json:"udpServices,omitempty"`
	ExtraArgs            []string          `json:"extraArgs,omitempty"`

	Kind                string       `json:"kind,omitempty"`
	Replicas            *int32       `json:"replicas,omitempty"`
	Autoscaling         *autoscaling `json:"autoscaling,omitempty"`
	PodDisruptionBudget *budget      `json:"podDisruptionBudget,omitempty"`
	UpdateStrategy      document     `json:"updateStrategy,omitempty"`
	MinReadySeconds     int32        `json:"minReadySeconds,omitempty"`
	Shutdown            *shutdown    `json:"shutdown,omitempty"`

	HostNetwork     bool             `json:"hostNetwork,omitempty"`
	HostPorts       map[string]int32 `json:"hostPorts,omitempty"`
	ExtraHostPorts  *bool            `json:"extraHostPorts,omitempty"`
	ContainerPorts  map[string]int32 `json:"containerPorts,omitempty"`
	HealthCheckPort int32            `json:"healthCheckPort,omitempty"`

	Resources                 *corev1.ResourceRequirements `json:"resources,omitempty"`
	NodeSelector              map[string]string            `json:"nodeSelector,omitempty"`
	Tolerations               []corev1.Toleration          `json:"tolerations,omitempty"`
	Affinity                  *corev1.Affinity             `json:"affinity,omitempty"`
	PriorityClassName         string                       `json:"priorityClassName,omitempty"`
	PodAnnotations            map[string]string            `json:"podAnnotations,omitempty"`
	PodLabels                 map[string]string            `json:"podLabels,omitempty"`
	ServiceAccountAnnotations map[string]string            `json:"serviceAccountAnnotations,omitempty"`
	ExtraPodSpec              document                     `json:"extraPodSpec,omitempty"`

	Service          *service            `json:"service,omitempty"`
	ExtraServices    map[string]*service `json:"extraServices,omitempty"`
	PublishAddresses []string            `json:"publishAddresses,omitempty"`
	Metrics          *metrics            `json:"metrics,omitempty"`
}

type autoscaling struct {
	Enabled     bool  `json:"enabled"`
	MinReplicas int32 `json:"minReplicas"`
	MaxReplicas int32 `json:"maxReplicas"`
	// TargetCPUUtilizationPercentage is written even if it is zero, which turns the chart's default off.
	TargetCPUUtilizationPercentage int32                                          `json:"targetCPUUtilizationPercentage"`
	Metrics                        []autoscalingv2.MetricSpec                     `json:"metrics,omitempty"`
	Behavior                       *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
}

type budget struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

type shutdown struct {
	DelaySeconds   int64 `json:"delaySeconds"`
	TimeoutSeconds int64 `json:"timeoutSeconds"`
}

type service struct {
	Type                     corev1.ServiceType                  `json:"type"`
	Annotations              map[string]string                   `json:"annotations,omitempty"`
	Labels                   map[string]string                   `json:"labels,omitempty"`
	ExternalTrafficPolicy    corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`
	LoadBalancerClass        *string                             `json:"loadBalancerClass,omitempty"`
	LoadBalancerSourceRanges []string                            `json:"loadBalancerSourceRanges,omitempty"`
	ExtraSpec                document                            `json:"extraSpec,omitempty"`
	Ports                    map[string]int32                    `json:"ports,omitempty"`
	TargetPorts              map[string]intstr.IntOrString       `json:"targetPorts,omitempty"`
	AppProtocols             map[string]string                   `json:"appProtocols,omitempty"`
	ExtraPorts               []extraPort                         `json:"extraPorts,omitempty"`
	StreamPorts              *bool                               `json:"streamPorts,omitempty"`
}

type extraPort struct {
	Name       string             `json:"name"`
	Protocol   corev1.Protocol    `json:"protocol"`
	Port       int32              `json:"port"`
	TargetPort intstr.IntOrString `json:"targetPort"`
}

type metrics struct {
	ServiceMonitor *serviceMonitor `json:"serviceMonitor"`
}

type serviceMonitor struct {
	Enabled     bool              `json:"enabled"`
	Interval    string            `json:"interval,omitempty"`
	HonorLabels bool              `json:"honorLabels,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
}
