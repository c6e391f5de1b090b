package netbird

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	forwarderLabel         = prefix + "forwarder-router-name"
	destinationsAnnotation = "signalbox.dev/egress-digest"
	rulesKey               = "rules.json"
	// The forwarder's ports are below those of NetBird's client and of outgoing connections.
	firstForwarderPort, forwarderPorts = 10000, 10000
)

// forwarderName names a router's headless Service, ConfigMap, account and role.
func forwarderName(router string) string {
	if name := "networkrouter-" + router + "-forwarder"; len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	return "networkrouter-" + Digest(router, 16) + "-forwarder"
}

func (s *Settings) addForwarder(router *nbv1alpha1.NetworkRouter, template *corev1.PodTemplateSpec, destinations []string) {
	// The forwarder watches its rules only until the API server ends that watch, so new destinations need new pods.
	template.Annotations = merged(template.Annotations, map[string]string{destinationsAnnotation: Digest(strings.Join(destinations, " "), 16)})
	name, pod := forwarderName(router.Name), &template.Spec
	resolvConf := pod.Containers[0].VolumeMounts[slices.IndexFunc(pod.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/etc/resolv.conf" })]
	pod.ServiceAccountName = name
	pod.Containers = append(pod.Containers, corev1.Container{
		Name: "egress-forwarder", Image: s.ForwarderImage, Args: []string{"--configmap-name", name, "--configmap-namespace", router.Namespace},
		// It resolves names through the client.
		VolumeMounts:    []corev1.VolumeMount{resolvConf},
		Resources:       corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")}},
		SecurityContext: unprivileged(),
	})
}

// supportForwarder adds the Service that finds the router's pods, and lets them read their rules.
func (made *RouterChildren) supportForwarder(router *nbv1alpha1.NetworkRouter) {
	name, pod := forwarderName(router.Name), made.Deployment.Spec.Template.Spec
	named := metav1.ObjectMeta{Name: name}
	made.Forwarder = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{forwarderLabel: labelValue(router.Name)}},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: made.Deployment.Spec.Selector.MatchLabels},
	}
	made.Account = &corev1.ServiceAccount{ObjectMeta: named}
	made.Role = &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{name}, Verbs: []string{"get", "watch"},
	}}}
	made.RoleBinding = &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: router.Namespace, Name: pod.ServiceAccountName}},
	}
}

// forwardingRule is an entry of the forwarder's rules.
type forwardingRule struct {
	Protocol    corev1.Protocol `json:"protocol"`
	Port        int32           `json:"port"`
	Destination string          `json:"dest"`
}

// rulesIn returns the forwarder's port for each destination. Rules that cannot be read are none, and are made again.
func rulesIn(configMaps read.Reader[corev1.ConfigMap], namespace, name string) map[string]int32 {
	var rules []forwardingRule
	if found, err := configMaps.Get(namespace, name); err == nil {
		_ = json.Unmarshal([]byte(found.Data[rulesKey]), &rules)
	}
	ports := map[string]int32{}
	for _, rule := range rules {
		ports[rule.Destination] = rule.Port
	}
	return ports
}

// RuleInputs is what ForwarderRules reads.
type RuleInputs struct {
	Egress     EgressInputs
	ConfigMaps read.Reader[corev1.ConfigMap]
}

// RuleChildren is what a forwarder's Service gets.
type RuleChildren struct{ Rules *corev1.ConfigMap }

// ForwarderRules gives each destination of a router's NetworkEgresses a port, which it then keeps.
func ForwarderRules(service *corev1.Service, in RuleInputs) (result derive.Result[RuleChildren]) {
	owner := metav1.GetControllerOfNoCopy(service)
	if owner == nil || service.Labels[forwarderLabel] == "" {
		return result
	}
	router, err := in.Egress.Routers.Get(service.Namespace, owner.Name)
	if err != nil || router.UID != owner.UID {
		return result
	}
	destinations, err := in.Egress.destinations(router)
	if err != nil {
		return derive.Release[RuleChildren]()
	}
	// The port of a destination that has just gone is not given away while EndpointSlices may name it.
	before, taken := rulesIn(in.ConfigMaps, service.Namespace, service.Name), map[int32]bool{}
	for _, port := range before {
		taken[port] = true
	}
	rules, given := []forwardingRule{}, map[int32]bool{}
	for _, to := range destinations.all() {
		port, start := before[to], crc32.ChecksumIEEE([]byte(to))%forwarderPorts
		if given[port] {
			port = 0
		}
		for i := uint32(0); port == 0 && i < forwarderPorts; i++ {
			if next := firstForwarderPort + int32((start+i)%forwarderPorts); !taken[next] {
				port = next
			}
		}
		if port == 0 {
			result.Findings.Add(report.Refusef(reasonInvalid, "", "the router has no port left for %s", to).Fix("use another NetworkRouter"))
			break
		}
		taken[port], given[port], rules = true, true, append(rules, forwardingRule{corev1.ProtocolTCP, port, to})
	}
	text, _ := json.Marshal(rules) // Strings and numbers always encode.
	result.Children.Rules = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: service.Name}, Data: map[string]string{rulesKey: string(text)}}
	return result
}
