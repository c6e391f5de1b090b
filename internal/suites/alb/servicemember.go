package alb

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	servicePrefix = "service.beta.kubernetes.io/aws-load-balancer-"

	proxyProtocol = "proxy_protocol_v2.enabled"
	alpnPolicy    = "alpn-policy"
	noALPN        = "None"
	elasticIPs    = "eip-allocations"
	privateIPs    = "private-ipv4-addresses"
	ipv6Addresses = "ipv6-addresses"
)

var (
	addressLists = []string{elasticIPs, privateIPs, ipv6Addresses}
	// serviceNames gives the Ingress's name for each annotation that a Service has under another.
	serviceNames = map[string]string{
		"name": balancerName, "attributes": balancerAttributes, "additional-resource-tags": resourceTags, "nlb-target-type": targetType,
		"ssl-cert": certificateARN, "ssl-negotiation-policy": sslPolicy,
	}
	// serviceAttributes are the annotations that each stand for one attribute.
	serviceAttributes = map[string]string{
		"access-log-enabled": "access_logs.s3.enabled", "access-log-s3-bucket-name": "access_logs.s3.bucket", "access-log-s3-bucket-prefix": "access_logs.s3.prefix",
		"cross-zone-load-balancing-enabled": "load_balancing.cross_zone.enabled",
	}
	serviceAnnotations = slices.Concat(addressLists, []string{
		"type", "internal", scheme, addressType, subnets, securityGroups, prefixLists, manageBackendRules, "ssl-ports", alpnPolicy, "backend-protocol",
		"proxy-protocol", "proxy-protocol-per-target-group", "target-group-attributes", "target-node-labels", "enable-tcp-udp-listener",
		"healthcheck-protocol", "healthcheck-port", "healthcheck-path", "healthcheck-success-codes", "healthcheck-interval", "healthcheck-timeout",
		"healthcheck-healthy-threshold", "healthcheck-unhealthy-threshold",
	})
	serviceGuards = map[string]string{
		corev1.AnnotationLoadBalancerSourceRangesKey: inboundCIDRs, servicePrefix + "source-ranges": inboundCIDRs,
		servicePrefix + securityGroups: securityGroups, servicePrefix + prefixLists: prefixLists,
	}
)

// networkSettings is what only a Service asks for.
type networkSettings struct {
	forwards map[int32]answer
	// subnets are in the order of the address lists.
	subnets []string
}

// serviceMember gives the Service's annotations the names of an Ingress's, and reports those that nothing reads.
func serviceMember(service *corev1.Service, findings *report.Findings) *member {
	m := newMember(subject{idOf(service), findings})
	m.network = &networkSettings{forwards: map[int32]answer{}}
	set := func(name, value, from string) { m.values[name], m.fields[field(name)] = value, from }
	for _, name := range []string{scheme, subnets, securityGroups, addressType} {
		m.fields[field(name)] = report.AnnotationField(servicePrefix + name)
	}
	var attributes []string
	for _, key := range sortedKeys(service.Annotations) {
		value, from := service.Annotations[key], report.AnnotationField(key)
		name, ours := strings.CutPrefix(key, servicePrefix)
		switch {
		case key == corev1.AnnotationLoadBalancerSourceRangesKey:
			set(inboundCIDRs, value, from)
		case ours && serviceAttributes[name] != "":
			attributes = append(attributes, serviceAttributes[name]+"="+pairEscaper.Replace(value))
		case ours && (serviceNames[name] != "" || slices.Contains(serviceAnnotations, name) || strings.HasPrefix(name, listenerAttributes)):
			set(cmp.Or(serviceNames[name], name), value, from)
		default:
			m.checkServiceAnnotation(key, value)
		}
	}
	if ranges := service.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		set(inboundCIDRs, strings.Join(ranges, ","), "spec.loadBalancerSourceRanges")
	}
	if len(attributes) > 0 {
		m.values[balancerAttributes] = strings.Join(append([]string{m.values[balancerAttributes]}, attributes...), ",")
	}
	if m.values["type"] == "nlb-ip" {
		m.values[targetType] = "ip"
	}
	if private := (annotations{member: m}).choice("internal", "true", "false"); m.values[scheme] == "" && private != "" {
		m.values[scheme] = map[string]string{"true": internal, "false": internetFacing}[private]
	}
	return m
}

func (m *member) checkServiceAnnotation(key, value string) {
	finding := report.Refusef(reasonUnsupported, report.AnnotationField(key), "Network Load Balancers do not support this here").Fix("remove it")
	for _, meant := range sortedKeys(serviceGuards) {
		if levenshtein.ComputeDistance(strings.ToLower(key), meant) <= maxEdits {
			m.failGuard(guardNamed(serviceGuards[meant]), finding.Fix("correct its name, or remove it"))
			return
		}
	}
	name, ours := strings.CutPrefix(key, servicePrefix)
	switch {
	case value == "false":
	case strings.HasPrefix(key, "service.beta.kubernetes.io/actions."), ours && (name == "disable-nlb-sg" || name == "quic-enabled-ports"):
		m.hold(finding)
	case ours:
		m.warn(finding)
	}
}

func (m *member) readService(service *corev1.Service, account *Account, key string) {
	a := annotations{member: m}
	m.certificates, m.ports = a.list(certificateARN), map[int32]types.ProtocolEnum{}
	tlsPorts := a.list("ssl-ports")
	for _, name := range tlsPorts {
		if portOf(service, name) == nil && name != "*" {
			a.invalid("ssl-ports", "name the Service's TCP ports", "there is no port %q", name)
		}
	}
	for i := range service.Spec.Ports {
		port, at := &service.Spec.Ports[i], fmt.Sprintf("spec.ports[%d]", i)
		number := strconv.Itoa(int(port.Port))
		tcp, udp := portOf(service, number), portWith(service, number, corev1.ProtocolUDP)
		protocol := types.ProtocolEnum(cmp.Or(port.Protocol, corev1.ProtocolTCP))
		switch {
		case port != tcp && port != udp:
			m.hold(report.Refusef("InvalidPort", at, "a load balancer cannot listen for %s", port.Protocol).Fix("use TCP or UDP"))
			continue
		case tcp != nil && udp != nil:
			if protocol = types.ProtocolEnumTcpUdp; port == udp {
				continue
			}
			if tcp.NodePort != udp.NodePort && a.targetType(account) != "ip" || tcp.TargetPort.IntVal != udp.TargetPort.IntVal {
				m.hold(report.Refusef("InvalidPort", at, "TCP and UDP share a listener on port %s, and lead to different ports", number).Fix("give both one nodePort and targetPort"))
			}
		case port == tcp && len(m.certificates) > 0 &&
			(len(tlsPorts) == 0 || slices.ContainsFunc(tlsPorts, func(name string) bool { return name == "*" || portOf(service, name) == port })):
			protocol = types.ProtocolEnumTls
		}
		m.ports[port.Port] = protocol
		g := a.newWantedGroup(account, service, port, at)
		g.readNetworkSettings(a, service, port, protocol)
		m.network.forwards[port.Port] = answer{actions: []types.Action{{
			Type:          types.ActionTypeEnumForward,
			ForwardConfig: &types.ForwardActionConfig{TargetGroups: []types.TargetGroupTuple{{TargetGroupArn: new(g.addTo(account, key))}}},
		}}}
	}
	m.readSettings()
	m.set(alpnPolicy, a.choice(alpnPolicy, noALPN, "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"))
}

func (g *wantedGroup) readNetworkSettings(a annotations, service *corev1.Service, port *corev1.ServicePort, listens types.ProtocolEnum) {
	g.Protocol, g.upstreamIDs = listens, []string{idOf(service) + ":" + g.tags[tagPort]}
	if listens == types.ProtocolEnumTls && !strings.EqualFold(a.text("backend-protocol", ""), "ssl") {
		g.Protocol = types.ProtocolEnumTcp
	}
	// Said outright, since a target group that was taken over may have it on with no record of why.
	g.attributes = merged(map[string]string{proxyProtocol: "false"}, g.attributes)
	if a.choice("proxy-protocol", "*") != "" || slices.Contains(a.list("proxy-protocol-per-target-group"), strconv.Itoa(int(port.Port))) {
		g.attributes[proxyProtocol] = "true"
	}

	protocol, checked, path, timeout, count := "TCP", trafficPort, "/", int32(10), int32(3)
	// Only kube-proxy knows whether a node has a pod of the Service.
	if g.TargetType == types.TargetTypeEnumInstance && service.Spec.HealthCheckNodePort != 0 {
		protocol, checked, path, timeout, count = "HTTP", strconv.Itoa(int(service.Spec.HealthCheckNodePort)), "/healthz", 6, 2
	}
	if protocol = strings.ToUpper(a.text("healthcheck-protocol", protocol)); protocol == "HTTP" || protocol == "HTTPS" {
		g.HealthCheckPath, g.Matcher = new(a.text("healthcheck-path", path)), &types.Matcher{HttpCode: new(a.text("healthcheck-success-codes", "200-399"))}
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
