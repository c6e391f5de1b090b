package netbird

import (
	"cmp"
	"encoding/json"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// A NetworkEgress gets a Service whose endpoints are its router's pods. A
// forwarder in each pod listens on one port for each destination, by the rules in a ConfigMap.

const (
	egressRouterLabel    = prefix + "egress-router-name"
	egressNamespaceLabel = prefix + "egress-router-namespace"
	// operatorsSlices is the manager that NetBird's operator names on an egress's EndpointSlices.
	operatorsSlices = "netbird-operator.netbird.io"
)

var (
	egressesByRouter = &read.Index[nbv1alpha1.NetworkEgress]{Keys: func(egress *nbv1alpha1.NetworkEgress) []string {
		return []string{routerOf(egress).String()}
	}}
	slicesByService = read.ByLabel[discoveryv1.EndpointSlice](discoveryv1.LabelServiceName)
)

func routerOf(egress *nbv1alpha1.NetworkEgress) types.NamespacedName {
	ref := egress.Spec.NetworkRouterRef
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, egress.Namespace), Name: ref.Name}
}

// EgressInputs finds the NetworkEgresses that are allowed.
type EgressInputs struct {
	Settings *Settings
	Egresses read.Reader[nbv1alpha1.NetworkEgress]
	Routers  read.Reader[nbv1alpha1.NetworkRouter]
}

// targetOf returns the host that the egress leads to, or why it may lead nowhere.
func (s *Settings) targetOf(egress *nbv1alpha1.NetworkEgress) (string, *report.Finding) {
	target := egress.Spec.Target
	switch router := routerOf(egress); {
	case !s.EgressNamespaces.Allows(egress.Namespace, router.Namespace):
		return "", new(report.Refusef("NamespaceNotAllowed", "spec.networkRouterRef", "the router, and all that it can reach, belongs to the namespace %s", router.Namespace).
			Fix("ask the administrator to add %s to --netbird-egress-namespaces", egress.Namespace))
	case target.IP != nil:
		// The forwarder would otherwise reach its own pod, or the node's metadata service.
		if address, err := netip.ParseAddr(target.IP.Address); err == nil && address.IsGlobalUnicast() && address.Zone() == "" {
			return address.String(), nil
		}
		return "", new(report.Refusef(reasonInvalid, "spec.target.ip.address", "%q cannot be a target", target.IP.Address).Fix("give one address that is not loopback, link-local or multicast"))
	case target.FQDN != nil:
		name := target.FQDN.Hostname
		if _, notIP := netip.ParseAddr(name); notIP != nil && strings.Contains(name, ".") && len(validation.IsDNS1123Subdomain(strings.ToLower(name))) == 0 {
			return name, nil
		}
	}
	return "", new(report.Refusef(reasonInvalid, "spec.target", "there is no usable address or host name").Fix("give ip.address, or a full name without a wildcard in fqdn.hostname"))
}

func destination(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// routerFinalizer is that of the NetworkRouter row.
const routerFinalizer = "finalizers.netbird.io/networkrouter"

// destinationSet is what a router's forwarder must reach, by the namespace that asks for it.
type destinationSet map[string][]string

// destinations takes those of a namespace that is no longer watched from the router's note.
func (in EgressInputs) destinations(router *nbv1alpha1.NetworkRouter) (destinationSet, error) {
	var noted destinationSet
	_ = json.Unmarshal([]byte(provision.NoteOf(router, routerFinalizer)), &noted) // No note is no destination.
	set := destinationSet{}
	for namespace, destinations := range noted {
		if !in.Settings.Watched.Has(namespace) && in.Settings.EgressNamespaces.Allows(namespace, router.Namespace) {
			set[namespace] = destinations
		}
	}
	egresses, err := in.Egresses.Find(egressesByRouter, "", provision.OwnKey(router))
	for _, egress := range egresses {
		if host, fault := in.Settings.targetOf(egress); fault == nil && egress.DeletionTimestamp == nil {
			for _, port := range egress.Spec.Ports {
				set[egress.Namespace] = append(set[egress.Namespace], destination(host, port.Port))
			}
		}
	}
	return set, err
}

// all lists each destination once, in order.
func (s destinationSet) all() []string {
	all := slices.Concat(slices.Collect(maps.Values(s))...)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s destinationSet) note() string {
	if len(s) == 0 {
		return ""
	}
	text, _ := json.Marshal(s) // Strings always encode.
	return string(text)
}

// EgressChildren is what a NetworkEgress gets.
type EgressChildren struct{ Service *corev1.Service }

// Egress gives a NetworkEgress its Service.
func Egress(egress *nbv1alpha1.NetworkEgress, in EgressInputs) (result derive.Result[EgressChildren]) {
	if _, fault := in.Settings.targetOf(egress); fault != nil {
		result.Findings.Add(*fault)
		return result
	}
	router := routerOf(egress)
	if _, err := in.Routers.Get(router.Namespace, router.Name); err != nil {
		// The Service keeps its address for the router's return.
		return derive.Release[EgressChildren](report.Refusef(reasonDependency, "spec.networkRouterRef", "the NetworkRouter %s: %v", router, err).Fix("create it"))
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{
		Name: egress.Name, Labels: map[string]string{egressRouterLabel: labelValue(router.Name), egressNamespaceLabel: router.Namespace},
	}}
	for _, port := range egress.Spec.Ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port.Name, Port: port.Port, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(port.Port)})
	}
	result.Children.Service = service
	return result
}

// EgressStatus is Ready once the router is.
func EgressStatus(egress *nbv1alpha1.NetworkEgress, outcome derive.Outcome[EgressChildren], in EgressInputs) (nbv1alpha1.NetworkEgressStatus, bool) {
	status, readiness, name := *egress.Status.DeepCopy(), readinessOf(outcome.Findings), routerOf(egress)
	if router, err := in.Routers.Get(name.Namespace, name.Name); readiness == ready && (err != nil || !IsReady(router.Status.Progress, router)) {
		readiness = notReady(reasonDependency, "waiting for the NetworkRouter "+name.String())
	}
	newer(&status.Progress, egress)(readiness)
	return status, true
}

// EndpointInputs is what EgressEndpoints reads.
type EndpointInputs struct {
	Egress     EgressInputs
	ConfigMaps read.Reader[corev1.ConfigMap]
	Slices     read.Reader[discoveryv1.EndpointSlice]
}

// EndpointChildren is what the Service of a NetworkEgress gets.
type EndpointChildren struct {
	Slices    []*discoveryv1.EndpointSlice
	TakenOver []children.Edit[discoveryv1.EndpointSlice]
}

// EgressEndpoints points the Service of a NetworkEgress at its ports on the router's pods.
func EgressEndpoints(service *corev1.Service, in EndpointInputs) (result derive.Result[EndpointChildren]) {
	if service.Labels[egressRouterLabel] == "" {
		return result
	}
	egress, err := in.Egress.Egresses.Get(service.Namespace, service.Name)
	if err != nil || !children.OwnedBy(service, egress) {
		return result
	}
	// As children, the operator's slices are pruned once their pods have gone. A failed read stops the prune.
	existing, _ := in.Slices.Find(slicesByService, service.Namespace, service.Name)
	for _, slice := range existing {
		if slice.Labels[discoveryv1.LabelManagedBy] == operatorsSlices && slice.Labels[children.MakerLabel] == "" {
			result.Children.TakenOver = append(result.Children.TakenOver, children.Edit[discoveryv1.EndpointSlice]{Of: slice, Adopt: true})
		}
	}
	host, fault := in.Egress.Settings.targetOf(egress)
	if fault != nil {
		return result
	}
	router := routerOf(egress)
	forwarder := forwarderName(router.Name)
	listening := rulesIn(in.ConfigMaps, router.Namespace, forwarder)
	var ports []discoveryv1.EndpointPort
	for _, port := range egress.Spec.Ports {
		if number, ok := listening[destination(host, port.Port)]; ok {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &number, Protocol: new(corev1.ProtocolTCP)})
		}
	}
	pods, _ := in.Slices.Find(slicesByService, router.Namespace, forwarder)
	for _, slice := range pods {
		result.Children.Slices = append(result.Children.Slices, &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{
				Name:   service.Name + "-" + Digest(slice.Name, 8),
				Labels: map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: "netbird.signalbox.dev"},
			},
			AddressType: slice.AddressType, Endpoints: slice.DeepCopy().Endpoints, Ports: ports,
		})
	}
	return result
}
