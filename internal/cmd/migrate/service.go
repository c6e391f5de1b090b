package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var (
	// exclusive matches the annotations that claim a name, an address or a balancer, which two Services cannot share.
	exclusive = regexp.MustCompile(`^external-dns\.|load-?balancer-?(name|id|ips?|ip-addresses|ipv4|ipv6|hostname)$|(?i:loadBalancerIPs)$|[-/]ips$|` +
		`eip-allocations$|private-ipv4-addresses$|pip-name$|dns-label-name$|/elb\.id$`)
	// existingBalancer matches those of them that name a balancer, which may be an internal one.
	existingBalancer = regexp.MustCompile(`[-.]id$`)
	// saysInternal matches an annotation, as key=value, that keeps a balancer off the internet.
	saysInternal = regexp.MustCompile(`(?i)internal(-lb)?=(true|0\.0\.0\.0/0)$|=(internal|intranet)$|source-ranges=.`)
	healthCheck  = regexp.MustCompile(`health-?(check|probe)[-_]port$`)
)

var privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}

// convertServices makes the published Service the chart's own, and the others extraServices.
func (to *settings) convertServices(from *installation) {
	v, services := &to.Values, slices.Clone(from.services)
	if len(services) == 0 {
		v.Service = &service{Type: corev1.ServiceTypeClusterIP}
		to.notef("No Service of the controller was found, so Signalbox's is a ClusterIP. Set service if it should have a load balancer.")
		return
	}
	published := from.flags["publish-service"]
	at := slices.IndexFunc(services, func(s *corev1.Service) bool { return from.namespace+"/"+s.Name == published })
	if at < 0 && published != "" {
		to.notef("Status has the addresses of Service %s now, and will have those of Signalbox's own. To keep them, list them in publishAddresses.", published)
	}
	at = max(at, 0)
	first := services[at]
	v.Service, v.ExtraServices = to.convertService(from, first), map[string]*service{}
	for _, other := range slices.Delete(services, at, at+1) {
		name := strings.TrimPrefix(other.Name, first.Name+"-")
		v.ExtraServices[strings.TrimRight(name[:min(len(name), 53)], "-")] = to.convertService(from, other)
	}
}

func (to *settings) convertService(from *installation, old *corev1.Service) *service {
	spec := &old.Spec
	s := &service{
		Type: cmp.Or(spec.Type, corev1.ServiceTypeClusterIP), Labels: withoutBookkeeping(old.Labels), Annotations: withoutBookkeeping(old.Annotations),
		LoadBalancerClass: spec.LoadBalancerClass, LoadBalancerSourceRanges: spec.LoadBalancerSourceRanges,
	}
	if s.Type != corev1.ServiceTypeClusterIP {
		s.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if s.LoadBalancerClass != nil && *s.LoadBalancerClass == "" {
		s.LoadBalancerClass = nil
	}
	s.ExtraSpec = documentOf(corev1.ServiceSpec{
		AllocateLoadBalancerNodePorts: spec.AllocateLoadBalancerNodePorts, InternalTrafficPolicy: spec.InternalTrafficPolicy,
		IPFamilies: spec.IPFamilies, IPFamilyPolicy: spec.IPFamilyPolicy, PublishNotReadyAddresses: spec.PublishNotReadyAddresses,
		SessionAffinity: spec.SessionAffinity, SessionAffinityConfig: spec.SessionAffinityConfig, TrafficDistribution: spec.TrafficDistribution,
	})
	apiDefaults := document{"allocateLoadBalancerNodePorts": true, "internalTrafficPolicy": "Cluster", "ipFamilyPolicy": "SingleStack", "sessionAffinity": "None"}
	maps.DeleteFunc(s.ExtraSpec, func(field string, value any) bool {
		return value == "" || apiDefaults[field] != nil && apiDefaults[field] == value
	})
	to.convertPorts(from, old, s)
	to.leaveOutClaims(old, s)
	return s
}

// leaveOutClaims drops what only one Service can have. If that may be what kept the balancer private, source ranges take its place.
func (to *settings) leaveOutClaims(old *corev1.Service, s *service) {
	const atTakeOver = "since two Services cannot share it. Move it at the take-over"
	if addresses := slices.Concat(strings.Fields(old.Spec.LoadBalancerIP), old.Spec.ExternalIPs); len(addresses) > 0 {
		to.notef("Service %s's address %s is left out, %s.", old.Name, strings.Join(addresses, ", "), atTakeOver)
	}
	maybePrivate, staysPrivate := hasPrivateAddress(old.Spec.LoadBalancerIP), len(s.LoadBalancerSourceRanges) > 0
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		value := s.Annotations[key]
		isNodePort := func(port corev1.ServicePort) bool { return fmt.Sprint(port.NodePort) == value }
		switch {
		case exclusive.MatchString(key):
			delete(s.Annotations, key)
			maybePrivate = maybePrivate || hasPrivateAddress(value) || existingBalancer.MatchString(key)
			to.notef("Service %s's annotation %s=%s is left out, %s.", old.Name, key, value, atTakeOver)
		case healthCheck.MatchString(key) && (slices.ContainsFunc(old.Spec.Ports, isNodePort) || fmt.Sprint(old.Spec.HealthCheckNodePort) == value):
			delete(s.Annotations, key)
			to.notef("Service %s's annotation %s=%s is left out, since it would check ingress-nginx's node port. The balancer's default check applies.", old.Name, key, value)
		case saysInternal.MatchString(key + "=" + value):
			staysPrivate = true
		}
	}
	if s.Type == corev1.ServiceTypeLoadBalancer && maybePrivate && !staysPrivate {
		s.LoadBalancerSourceRanges = privateRanges
		to.notef("What is left out of Service %s may be all that kept it private, so loadBalancerSourceRanges admits only private addresses. Remove that if it is public.", old.Name)
	}
}

func hasPrivateAddress(list string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(text string) bool {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		return err == nil && address.IsPrivate()
	})
}

// convertPorts opens the same ports, and keeps where each leads. Behind a balancer that ends TLS, both lead to plain ones.
func (to *settings) convertPorts(from *installation, old *corev1.Service, s *service) {
	s.Ports, s.TargetPorts, s.AppProtocols = map[string]int32{httpPort: 0, httpsPort: 0}, map[string]intstr.IntOrString{}, map[string]string{}
	for _, port := range old.Spec.Ports {
		number, protocol := from.numberOf(port), cmp.Or(port.Protocol, corev1.ProtocolTCP)
		target := intstr.FromInt32(number)
		if name := from.nameOf(number, protocol); name != "" {
			target = intstr.FromString(name)
		} else if !from.takesTraffic(port) {
			to.notef("Service %s's port %d is left out, since it leads to nothing that Signalbox serves.", old.Name, port.Port)
			continue
		}
		if port.NodePort != 0 {
			to.notef("Service %s's node port %d is not carried over: %s.", old.Name, port.NodePort, aboutNodePort)
		}
		name := webPortName(port)
		if name == "" || s.Ports[name] != 0 || target.StrVal == healthPort {
			s.ExtraPorts = append(s.ExtraPorts, extraPort{Name: port.Name, Protocol: protocol, Port: port.Port, TargetPort: target})
			continue
		}
		s.Ports[name] = port.Port
		if target.StrVal != name {
			s.TargetPorts[name] = target
		}
		if port.AppProtocol != nil {
			s.AppProtocols[name] = *port.AppProtocol
		}
	}
	for _, stream := range to.streamPorts() {
		isSame := func(port extraPort) bool { return port.Protocol == stream.Protocol && port.Port == stream.Port }
		if !slices.ContainsFunc(s.ExtraPorts, isSame) {
			s.StreamPorts = new(false)
		}
	}
	for i := range s.ExtraPorts {
		port := &s.ExtraPorts[i]
		port.Name = cmp.Or(port.Name, fmt.Sprintf("%s-%d", strings.ToLower(string(port.Protocol)), port.Port))
	}
}

// webPortName returns http or https for a port that the chart's own of that name can stand for.
func webPortName(port corev1.ServicePort) string {
	switch {
	case port.Protocol == corev1.ProtocolUDP:
		return ""
	case port.Name == httpPort || port.Name == httpsPort:
		return port.Name
	case port.Port == 80:
		return httpPort
	case port.Port == 443:
		return httpsPort
	default:
		return ""
	}
}
