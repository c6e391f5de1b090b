package alb

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	internal       = string(types.LoadBalancerSchemeEnumInternal)
	internetFacing = string(types.LoadBalancerSchemeEnumInternetFacing)
	plain          = types.ProtocolEnumHttp
	secure         = types.ProtocolEnumHttps
	maxPort        = 65535
	maxOrder       = 1000
)

var validBalancerName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)

// member is what one Ingress asks of its load balancer.
type member struct {
	*provision.Member[netv1.Ingress, netv1.IngressStatus]
	id string
	// held keeps the rules that AWS has for it, in place of those it asks for now.
	held bool
	// closed makes its rules, held or not, answer 503.
	closed bool

	order int32
	// settings are those that the group must agree on, by annotation. An
	// attribute or tag is "annotation/key", and a list is sorted.
	settings     map[string]string
	ports        map[int32]types.ProtocolEnum
	certificates []string
	routes       []*route
	// fallback is the default backend, if any.
	fallback     *route
	targetGroups map[string]*wantedGroup
}

func (m *member) hold(finding report.Finding) {
	finding.Message += ", so the Ingress keeps the rules that it last had"
	m.held = true
	m.Findings.Add(finding)
}

func (m *member) close(finding report.Finding) {
	finding.Message += ", so the Ingress's rules answer 503"
	m.closed = true
	m.Findings.Add(finding)
}

func (m *member) listensOn(protocol types.ProtocolEnum) bool {
	for _, own := range m.ports {
		if own == protocol {
			return true
		}
	}
	return false
}

// readMembers leaves out the Ingresses that are not allowed on the load balancer.
func readMembers(r *Request, key string, in Inputs) (members []*member, err error) {
	for _, object := range r.Members {
		m := &member{Member: object, id: idOf(object.Object), settings: map[string]string{}, targetGroups: map[string]*wantedGroup{}}
		if !m.admit(key, in.Class) {
			continue
		}
		m.checkUnsupported()
		m.readSettings()
		m.readListeners()
		if err := (&router{member: m, key: key, in: in}).readRoutes(); err != nil {
			return nil, fmt.Errorf("reading the backends of %s: %w", m.id, err)
		}
		members = append(members, m)
	}
	return members, nil
}

func (m *member) admit(key string, in ClassInputs) bool {
	group := m.Object.Annotations[prefix+groupName]
	finding := report.Refusef("GroupNotAllowed", field(groupName), "namespace %s may not join the group %q", m.Object.Namespace, group).
		Fix("ask an administrator to add it to --alb-group-namespaces")
	if group != "" && !GroupName.MatchString(group) {
		finding = report.Refusef(reasonInvalid, field(groupName), "%q cannot name a group", group).Fix("use up to 63 lower-case letters, digits, hyphens and dots")
	}
	if !in.Account.belongs(m.Object, key) {
		m.Findings.Add(finding)
		return false
	}
	if Group(m.Object, in) != key {
		m.hold(finding)
	}
	if name, class := in.classOf(m.Object); class != nil && class.Spec.Parameters != nil {
		m.close(report.Refusef(reasonUnsupported, "spec.ingressClassName", "the class %s has parameters, which may restrict access and are not supported", name).
			Fix("use a class without them, and annotations instead"))
	}
	return true
}

func (m *member) set(name, value string) {
	if value != "" {
		m.settings[name] = value
	}
}

func (m *member) setList(name string, values []string) {
	m.set(name, strings.Join(sortedSet(values), ","))
}

func (m *member) readSettings() {
	a := annotations{member: m}
	m.order = a.number("group.order", 0, -maxOrder, maxOrder)
	m.set(scheme, a.choice(scheme, internal, internetFacing))
	m.set(addressType, a.choice(addressType, string(types.IpAddressTypeIpv4), string(types.IpAddressTypeDualstack)))
	m.set(manageBackendRules, a.choice(manageBackendRules, "true", "false"))
	m.set(sslPolicy, a.text(sslPolicy, ""))
	m.setList(subnets, a.list(subnets))
	m.setList(securityGroups, a.list(securityGroups))
	m.setList(inboundCIDRs, a.ranges(inboundCIDRs))
	if port := a.number(sslRedirect, 0, 1, maxPort); port != 0 {
		m.set(sslRedirect, strconv.Itoa(int(port)))
	}
	if name, ok := a.lookup(balancerName); ok && (!validBalancerName.MatchString(name) || strings.HasPrefix(name, "internal-")) {
		a.invalid(balancerName, "use up to 32 letters, digits and inner hyphens, not starting with internal-", "%q cannot name a load balancer", name)
	} else {
		m.set(balancerName, name)
	}
	for key, value := range a.pairs(balancerAttributes) {
		m.settings[balancerAttributes+"/"+key] = value
	}
	for key, value := range a.tags() {
		m.settings[resourceTags+"/"+key] = value
	}
}

func (a annotations) ranges(name string) (ranges []string) {
	for _, item := range a.list(name) {
		parsed, err := netip.ParsePrefix(item)
		if err != nil {
			a.invalid(name, "write ranges like 10.0.0.0/8, with commas between them", "%q is not an address range", item)
			return nil
		}
		ranges = append(ranges, parsed.Masked().String())
	}
	return ranges
}

func (m *member) readListeners() {
	a := annotations{member: m}
	m.certificates = a.list(certificateARN)
	var entries []map[types.ProtocolEnum]int32
	if !a.decode(listenPorts, &entries) {
		if m.ports = map[int32]types.ProtocolEnum{80: plain}; len(m.certificates) > 0 {
			m.ports = map[int32]types.ProtocolEnum{443: secure}
		}
		return
	}
	const remedy = `write it like [{"HTTP":80},{"HTTPS":443}]`
	m.ports = map[int32]types.ProtocolEnum{}
	for _, entry := range entries {
		for _, protocol := range sortedKeys(entry) {
			port := entry[protocol]
			if other, taken := m.ports[port]; taken && other != protocol || port < 1 || port > maxPort || !slices.Contains([]types.ProtocolEnum{plain, secure}, protocol) {
				a.invalid(listenPorts, remedy, "cannot listen for %q on port %d", protocol, port)
				return
			}
			m.ports[port] = protocol
		}
	}
	if len(m.ports) == 0 {
		a.invalid(listenPorts, remedy, "there is no port")
	}
}
