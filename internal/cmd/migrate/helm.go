package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
)

// readHelmValues works out what ingress-nginx's chart would install. The names are those of a release called ingress-nginx.
func readHelmValues(path, namespace string) (*installation, error) {
	values, given, err := decodeHelmValues(path)
	if err != nil {
		return nil, fmt.Errorf("--helm-values %s: %w", path, err)
	}
	c := &values.Controller
	from := &installation{
		source:             "the Helm values in " + path,
		namespace:          cmp.Or(values.NamespaceOverride, namespace),
		name:               "ingress-nginx-controller",
		classes:            append([]string{c.IngressClassResource.Name}, c.IngressClassResource.Aliases...),
		workload:           values.workload(),
		autoscaler:         c.autoscaler(),
		budget:             c.budget(),
		accountAnnotations: values.ServiceAccount.Annotations,
		configMaps: map[string]map[string]string{
			ingressnginx.ConfigMapFlag: c.config(), ingressnginx.TCPFlag: values.TCP, ingressnginx.UDPFlag: values.UDP,
			addHeadersKey: c.AddHeaders, proxySetHeadersKey: c.ProxySetHeaders,
		},
	}
	from.container, from.flags = &from.workload.pod.Spec.Containers[0], values.flags(from.namespace)
	from.account("", given, valueHandlings())
	if monitor := c.Metrics.ServiceMonitor; monitor.Enabled {
		from.monitor = &serviceMonitor{Enabled: true, Interval: monitor.ScrapeInterval, HonorLabels: monitor.HonorLabels, Labels: monitor.AdditionalLabels}
	}
	if s := &c.Service; s.Enabled {
		if s.External.Enabled {
			from.services = append(from.services, values.service(from.name, &s.serviceValues, s.External.Labels))
		}
		// Without annotations it would not be internal, and the chart leaves it out.
		if s.Internal.Enabled && len(s.Internal.Annotations) > 0 {
			from.services = append(from.services, values.service(from.name+"-internal", &s.Internal, s.Internal.Labels))
		} else if s.Internal.Enabled {
			from.notef("controller.service.internal has no annotations, so ingress-nginx's chart makes no such Service.")
		}
	}
	return from, nil
}

// templated are the values that the chart renders as templates, and that may hold guards.
var templated = []string{"controller.config", "controller.service.annotations", "controller.service.internal.annotations", "controller.hostAliases"}

func decodeHelmValues(path string) (values chartValues, given document, err error) {
	content, err := os.ReadFile(path) //nolint:gosec // The user names it.
	if err == nil && countDocuments(content) > 1 {
		err = errors.New("it has more than one document; give the output of helm get values -o yaml")
	}
	if err == nil {
		content, err = yaml.YAMLToJSONStrict(content)
	}
	if err == nil {
		err = json.Unmarshal(content, &given)
	}
	if err != nil {
		return values, nil, err
	}
	if _, isMap := given["controller"].(map[string]any); !isMap {
		return values, nil, errors.New("it has no key controller at its top; give the output of helm get values --all -o yaml")
	}
	for _, path := range templated {
		if encoded, _ := json.Marshal(given.get(path)); strings.Contains(string(encoded), "{{") {
			return values, nil, fmt.Errorf("%s has a template, which only Helm can fill in; give the output of helm get manifest with -f instead", path)
		}
	}
	defaults, err := yaml.YAMLToJSON([]byte(chartDefaults))
	return values, given, errors.Join(err, json.Unmarshal(defaults, &values), json.Unmarshal(content, &values))
}

// countDocuments counts those that are not empty, up to the first fault.
func countDocuments(content []byte) (count int) {
	decoder := goyaml.NewDecoder(bytes.NewReader(content))
	for {
		var value any
		if decoder.Decode(&value) != nil {
			return count
		}
		if value != nil {
			count++
		}
	}
}

func (v *chartValues) flags(namespace string) ingressnginx.Flags {
	c := &v.Controller
	flags := ingressnginx.Flags{
		"controller-class":  c.IngressClassResource.ControllerValue,
		"health-check-path": c.HealthCheckPath,
		"healthz-host":      c.HealthCheckHost,
		"ingress-class":     c.IngressClass,
		"publish-service":   strings.ReplaceAll(c.PublishService.PathOverride, "$(POD_NAMESPACE)", namespace),
	}
	for flag, on := range map[string]bool{
		"enable-topology-aware-routing":   c.EnableTopologyAwareRouting,
		"ingress-class-by-name":           c.IngressClassByName,
		"report-node-internal-ip-address": c.ReportNodeInternalIP,
		"watch-ingress-without-class":     c.WatchIngressWithoutClass,
	} {
		if on {
			flags[flag] = "true"
		}
	}
	if c.Scope.Enabled {
		flags["watch-namespace"] = cmp.Or(c.Scope.Namespace, "$(POD_NAMESPACE)")
	} else {
		flags["watch-namespace-selector"] = c.Scope.NamespaceSelector
	}
	if v.DefaultBackend.Enabled {
		flags["default-backend-service"] = namespace + "/ingress-nginx-defaultbackend"
	}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
	for flag, value := range c.ExtraArgs {
		flags[flag] = cmp.Or(value, "true")
	}
	for flag, value := range flags {
		flags[flag] = strings.ReplaceAll(value, "$(POD_NAMESPACE)", namespace)
	}
	return flags
}

func (c *controllerValues) config() map[string]string {
	config := map[string]string{}
	if c.AllowSnippetAnnotations {
		config["allow-snippet-annotations"] = "true"
	}
	maps.Copy(config, c.Config)
	return config
}

func (v *chartValues) workload() workload {
	c := &v.Controller
	container := corev1.Container{Lifecycle: c.Lifecycle, Resources: c.Resources}
	for _, name := range slices.Sorted(maps.Keys(c.ContainerPort)) {
		port := corev1.ContainerPort{Name: name, ContainerPort: int32(c.ContainerPort[name])}
		if c.HostPort.Enabled {
			port.HostPort = cmp.Or(int32(c.HostPort.Ports[name]), port.ContainerPort)
		}
		container.Ports = append(container.Ports, port)
	}
	for _, stream := range v.streamPorts() {
		port := corev1.ContainerPort{Name: stream.Name, ContainerPort: stream.Port, Protocol: stream.Protocol}
		if c.HostPort.Enabled {
			port.HostPort = stream.Port
		}
		container.Ports = append(container.Ports, port)
	}
	podLabels := map[string]string{"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/component": "controller"}
	for _, more := range []texts{v.CommonLabels, c.Labels, c.PodLabels} {
		maps.Copy(podLabels, more)
	}
	pod := corev1.PodSpec{
		Containers: []corev1.Container{container}, HostNetwork: c.HostNetwork, TerminationGracePeriodSeconds: c.TerminationGracePeriodSeconds,
		NodeSelector: c.NodeSelector, Tolerations: c.Tolerations, Affinity: c.Affinity, TopologySpreadConstraints: c.TopologySpreadConstraints,
		DNSConfig: c.DNSConfig, DNSPolicy: c.DNSPolicy, HostAliases: c.HostAliases, PriorityClassName: c.PriorityClassName,
	}
	if c.RuntimeClassName != "" {
		pod.RuntimeClassName = &c.RuntimeClassName
	}
	return workload{
		kind: c.Kind, replicas: c.ReplicaCount, minReadySeconds: c.MinReadySeconds, strategy: c.UpdateStrategy,
		pod: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels, Annotations: c.PodAnnotations}, Spec: pod},
	}
}

func (v *chartValues) streamPorts() (ports []corev1.ServicePort) {
	add := func(protocol corev1.Protocol, streams texts) {
		for _, key := range slices.Sorted(maps.Keys(streams)) {
			port := intstr.Parse(key)
			name := strings.TrimPrefix(v.PortNamePrefix+"-"+key+"-"+strings.ToLower(string(protocol)), "-")
			ports = append(ports, corev1.ServicePort{Name: name, Protocol: protocol, Port: port.IntVal, TargetPort: port})
		}
	}
	add(corev1.ProtocolTCP, v.TCP)
	add(corev1.ProtocolUDP, v.UDP)
	return ports
}

// service fills in the internal Service's type and ports from the external one's, as the chart does.
func (v *chartValues) service(name string, own *serviceValues, ownLabels texts) *corev1.Service {
	external := &v.Controller.Service
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: own.Annotations, Labels: labels.Merge(labels.Set(external.Labels), labels.Set(ownLabels))},
		Spec:       own.ServiceSpec,
	}
	service.Spec.Type = cmp.Or(own.Type, external.Type)
	add := func(name string, nodePort number) {
		port := corev1.ServicePort{
			Name: name, Port: int32(cmp.Or(own.Ports[name], external.Ports[name])), NodePort: int32(nodePort),
			TargetPort: intstr.Parse(cmp.Or(own.TargetPorts[name], external.TargetPorts[name])),
		}
		if own.AppProtocol {
			port.AppProtocol = &name
		}
		service.Spec.Ports = append(service.Spec.Ports, port)
	}
	if external.EnableHTTP {
		add("http", own.NodePorts.HTTP)
	}
	if external.EnableHTTPS {
		add("https", own.NodePorts.HTTPS)
	}
	nodePorts := map[corev1.Protocol]map[string]number{corev1.ProtocolTCP: own.NodePorts.TCP, corev1.ProtocolUDP: own.NodePorts.UDP}
	for _, port := range v.streamPorts() {
		port.NodePort = int32(nodePorts[port.Protocol][port.TargetPort.String()])
		service.Spec.Ports = append(service.Spec.Ports, port)
	}
	return service
}

func (c *controllerValues) autoscaler() *autoscalingv2.HorizontalPodAutoscalerSpec {
	a := &c.Autoscaling
	if !a.Enabled {
		return nil
	}
	cpu, memory := int32(a.TargetCPUUtilizationPercentage), int32(a.TargetMemoryUtilizationPercentage)
	return &autoscalingv2.HorizontalPodAutoscalerSpec{
		MinReplicas: &a.MinReplicas, MaxReplicas: a.MaxReplicas, Behavior: a.Behavior,
		Metrics: slices.Concat(utilization(corev1.ResourceMemory, &memory), utilization(corev1.ResourceCPU, &cpu), c.AutoscalingTemplate),
	}
}

// budget is nil for a single replica, which no budget could let be evicted.
func (c *controllerValues) budget() *policyv1.PodDisruptionBudgetSpec {
	replicas := c.ReplicaCount
	if c.Autoscaling.Enabled {
		replicas = &c.Autoscaling.MinReplicas
	}
	switch {
	case replicas == nil || *replicas < 2:
		return nil
	case c.MaxUnavailable != nil:
		return &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: c.MaxUnavailable}
	default:
		return &policyv1.PodDisruptionBudgetSpec{MinAvailable: c.MinAvailable}
	}
}
