package wanted

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var (
	// serviceNames gives the Ingress's name for each annotation that a Service has under another.
	serviceNames = map[string]string{
		"name":                     annotation.BalancerName,
		"attributes":               annotation.BalancerAttributes,
		"additional-resource-tags": annotation.ResourceTags,
		"nlb-target-type":          annotation.TargetType,
		"ssl-cert":                 annotation.CertificateARN,
		"ssl-negotiation-policy":   annotation.SSLPolicy,
	}
	// serviceAttributes are the annotations that each stand for one attribute.
	serviceAttributes = map[string]string{
		"access-log-enabled":                "access_logs.s3.enabled",
		"access-log-s3-bucket-name":         "access_logs.s3.bucket",
		"access-log-s3-bucket-prefix":       "access_logs.s3.prefix",
		"cross-zone-load-balancing-enabled": "load_balancing.cross_zone.enabled",
	}
	serviceAnnotations = slices.Concat(annotation.AddressLists, []string{
		"type", "internal", annotation.Scheme, annotation.AddressType, annotation.Subnets, annotation.SecurityGroups, annotation.PrefixLists, annotation.ManageBackendRules, "ssl-ports", annotation.ALPNPolicy, "backend-protocol",
		"proxy-protocol", "proxy-protocol-per-target-group", "target-group-attributes", "target-node-labels", "enable-tcp-udp-listener",
		"healthcheck-protocol", "healthcheck-port", "healthcheck-path", "healthcheck-success-codes", "healthcheck-interval", "healthcheck-timeout",
		"healthcheck-healthy-threshold", "healthcheck-unhealthy-threshold",
	})
	serviceGuards = map[string]string{
		corev1.AnnotationLoadBalancerSourceRangesKey: annotation.InboundCIDRs, annotation.ServicePrefix + "source-ranges": annotation.InboundCIDRs,
		annotation.ServicePrefix + annotation.SecurityGroups: annotation.SecurityGroups, annotation.ServicePrefix + annotation.PrefixLists: annotation.PrefixLists,
	}
)

// networkSettings is what only a Service asks for.
type networkSettings struct {
	Forwards map[int32]Answer
	// Subnets are in the order of the address lists.
	Subnets []string
}

// ServiceMember gives the Service's annotations the names of an Ingress's, and reports those that nothing reads.
func ServiceMember(service *corev1.Service, findings *report.Findings) *Member {
	m := NewMember(naming.IDOf(service), findings)
	m.Network = &networkSettings{Forwards: map[int32]Answer{}}
	set := func(name, value, from string) {
		m.Values[name] = value
		m.fields[annotation.Field(name)] = from
	}
	for _, name := range []string{annotation.Scheme, annotation.Subnets, annotation.SecurityGroups, annotation.AddressType} {
		m.fields[annotation.Field(name)] = report.AnnotationField(annotation.ServicePrefix + name)
	}
	var attributes []string
	for _, key := range lists.SortedKeys(service.Annotations) {
		value := service.Annotations[key]
		from := report.AnnotationField(key)
		name, ours := strings.CutPrefix(key, annotation.ServicePrefix)
		switch {
		case key == corev1.AnnotationLoadBalancerSourceRangesKey:
			set(annotation.InboundCIDRs, value, from)
		case ours && serviceAttributes[name] != "":
			attributes = append(attributes, serviceAttributes[name]+"="+pairEscaper.Replace(value))
		case ours && isServiceAnnotation(name):
			set(cmp.Or(serviceNames[name], name), value, from)
		default:
			m.checkServiceAnnotation(key, value)
		}
	}
	if ranges := service.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		set(annotation.InboundCIDRs, strings.Join(ranges, ","), "spec.loadBalancerSourceRanges")
	}
	if len(attributes) > 0 {
		m.Values[annotation.BalancerAttributes] = strings.Join(append([]string{m.Values[annotation.BalancerAttributes]}, attributes...), ",")
	}
	if m.Values["type"] == "nlb-ip" {
		m.Values[annotation.TargetType] = "ip"
	}
	private := annotations{member: m}.choice("internal", "true", "false")
	if m.Values[annotation.Scheme] == "" {
		switch private {
		case "true":
			m.Values[annotation.Scheme] = cloud.SchemeInternal
		case "false":
			m.Values[annotation.Scheme] = cloud.SchemeInternetFacing
		}
	}
	return m
}

func isServiceAnnotation(name string) bool {
	return serviceNames[name] != "" || slices.Contains(serviceAnnotations, name) || strings.HasPrefix(name, annotation.ListenerAttributes)
}

func (m *Member) checkServiceAnnotation(key, value string) {
	finding := report.Refusef(reason.Unsupported, report.AnnotationField(key), "Network Load Balancers do not support this here").Fix("remove it")
	for _, meant := range lists.SortedKeys(serviceGuards) {
		if levenshtein.ComputeDistance(strings.ToLower(key), meant) <= maxEdits {
			m.FailGuard(GuardNamed(serviceGuards[meant]), finding.Fix("correct its name, or remove it"))
			return
		}
	}
	name, ours := strings.CutPrefix(key, annotation.ServicePrefix)
	isAction := strings.HasPrefix(key, "service.beta.kubernetes.io/actions.")
	changesTraffic := ours && (name == "disable-nlb-sg" || name == "quic-enabled-ports")
	switch {
	case value == "false":
	case isAction, changesTraffic:
		m.Hold(finding)
	case ours:
		m.Warn(finding)
	}
}

// ReadService adds the listeners, target groups and settings of the Service that the member stands for.
func (m *Member) ReadService(service *corev1.Service, cfg *config.Config, key string) {
	a := annotations{member: m}
	m.Certificates = a.list(annotation.CertificateARN)
	m.Ports = map[int32]types.ProtocolEnum{}
	tlsPorts := a.list("ssl-ports")
	for _, name := range tlsPorts {
		if PortOf(service, name) == nil && name != "*" {
			a.invalid("ssl-ports", "name the Service's TCP ports", "there is no port %q", name)
		}
	}
	for i := range service.Spec.Ports {
		port := &service.Spec.Ports[i]
		at := fmt.Sprintf("spec.ports[%d]", i)
		number := strconv.Itoa(int(port.Port))
		tcp := PortOf(service, number)
		udp := PortWith(service, number, corev1.ProtocolUDP)
		protocol := types.ProtocolEnum(cmp.Or(port.Protocol, corev1.ProtocolTCP))
		switch {
		case port != tcp && port != udp:
			m.Hold(report.Refusef("InvalidPort", at, "a load balancer cannot listen for %s", port.Protocol).Fix("use TCP or UDP"))
			continue
		case tcp != nil && udp != nil:
			protocol = types.ProtocolEnumTcpUdp
			if port == udp {
				continue
			}
			nodePortsDiffer := tcp.NodePort != udp.NodePort && a.targetType(cfg) != "ip"
			if nodePortsDiffer || tcp.TargetPort.IntVal != udp.TargetPort.IntVal {
				m.Hold(report.Refusef("InvalidPort", at, "TCP and UDP share a listener on port %s, and lead to different ports", number).Fix("give both one nodePort and targetPort"))
			}
		case port == tcp && len(m.Certificates) > 0 && isTLSPort(service, port, tlsPorts):
			protocol = types.ProtocolEnumTls
		}
		m.Ports[port.Port] = protocol
		g := a.newWantedGroup(cfg, service, port, at)
		g.readNetworkSettings(a, service, port, protocol)
		m.Network.Forwards[port.Port] = Answer{Actions: []types.Action{{
			Type:          types.ActionTypeEnumForward,
			ForwardConfig: &types.ForwardActionConfig{TargetGroups: []types.TargetGroupTuple{{TargetGroupArn: new(g.addTo(cfg, key))}}},
		}}}
	}
	m.readSettings()
	m.Set(annotation.ALPNPolicy, a.choice(annotation.ALPNPolicy, annotation.NoALPN, "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"))
}

// isTLSPort reports whether ssl-ports covers a port. Without that annotation, all are covered.
func isTLSPort(service *corev1.Service, port *corev1.ServicePort, tlsPorts []string) bool {
	if len(tlsPorts) == 0 {
		return true
	}
	return slices.ContainsFunc(tlsPorts, func(name string) bool { return name == "*" || PortOf(service, name) == port })
}

func (g *TargetGroup) readNetworkSettings(a annotations, service *corev1.Service, port *corev1.ServicePort, listens types.ProtocolEnum) {
	g.Protocol = listens
	g.UpstreamIDs = []string{naming.IDOf(service) + ":" + g.Tags[naming.TagPort]}
	if listens == types.ProtocolEnumTls && !strings.EqualFold(a.text("backend-protocol", ""), "ssl") {
		g.Protocol = types.ProtocolEnumTcp
	}
	// Said outright, since a target group that was taken over may have it on with no record of why.
	g.Attributes = naming.Merged(map[string]string{cloud.ProxyProtocol: "false"}, g.Attributes)
	if a.choice("proxy-protocol", "*") != "" || slices.Contains(a.list("proxy-protocol-per-target-group"), strconv.Itoa(int(port.Port))) {
		g.Attributes[cloud.ProxyProtocol] = "true"
	}

	protocol := "TCP"
	checked := trafficPort
	path := "/"
	timeout := int32(10)
	count := int32(3)
	// Only kube-proxy knows whether a node has a pod of the Service.
	if g.TargetType == types.TargetTypeEnumInstance && service.Spec.HealthCheckNodePort != 0 {
		protocol = "HTTP"
		checked = strconv.Itoa(int(service.Spec.HealthCheckNodePort))
		path = "/healthz"
		timeout = 6
		count = 2
	}
	protocol = strings.ToUpper(a.text("healthcheck-protocol", protocol))
	if protocol == "HTTP" || protocol == "HTTPS" {
		g.HealthCheckPath = new(a.text("healthcheck-path", path))
		g.Matcher = &types.Matcher{HttpCode: new(a.text("healthcheck-success-codes", "200-399"))}
	} else if protocol != "TCP" {
		a.invalid("healthcheck-protocol", "use one of TCP, HTTP, HTTPS", "%q is not known", protocol)
	}
	g.HealthCheckProtocol = types.ProtocolEnum(protocol)
	g.HealthCheckIntervalSeconds = new(a.number("healthcheck-interval", 10, 5, 300))
	g.HealthCheckTimeoutSeconds = new(a.number("healthcheck-timeout", min(timeout, *g.HealthCheckIntervalSeconds), 2, 120))
	g.HealthyThresholdCount = new(a.number("healthcheck-healthy-threshold", count, 2, 10))
	g.UnhealthyThresholdCount = new(a.number("healthcheck-unhealthy-threshold", count, 2, 10))
	g.readHealthCheckPort(a, service, checked)
}

// ServiceHasIPTargets reports whether a Service asks for its pods' addresses as targets.
func ServiceHasIPTargets(service *corev1.Service, cfg *config.Config) bool {
	m := ServiceMember(service, new(report.Findings))
	return annotations{member: m}.targetType(cfg) == "ip"
}
