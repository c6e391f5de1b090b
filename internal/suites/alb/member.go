package alb

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	netv1 "k8s.io/api/networking/v1"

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

// member is what one Ingress or Service asks of its load balancer.
type member struct {
	subject
	// Object is nil for a Service.
	Object *netv1.Ingress
	// values are its annotations, by the names that an Ingress's have after the
	// prefix. fields says where a value really stands, if that is elsewhere.
	values, fields map[string]string
	// held keeps the rules that AWS has for it, in place of those it asks for now.
	held bool
	// unseen is true for a held member whose settings are out of view. They are taken to be what AWS has.
	unseen bool
	// closed makes its rules, held or not, answer 503.
	closed bool
	unmet  []unmetGuard

	order int32
	// settings are those that the group must agree on, by annotation. An
	// attribute or tag is "annotation/key", a port's sources are "annotation/port", and a list is sorted.
	settings map[string]string
	ports    map[int32]types.ProtocolEnum
	// portsUnknown is true if listen-ports cannot be read.
	portsUnknown bool
	sources      []netip.Prefix
	prefixLists  []string
	subnetTags   map[string][]string
	certificates []string
	routes       []*route
	// fallback is the default backend, if any.
	fallback     *route
	targetGroups map[string]*wantedGroup
	// unclaimed is true once AWS has refused the rules that keep others off its paths.
	unclaimed bool
	// network is nil for an Ingress.
	network *networkSettings
}

func newMember(s subject) *member {
	return &member{subject: s, values: map[string]string{}, fields: map[string]string{}, settings: map[string]string{}, targetGroups: map[string]*wantedGroup{}}
}

func ingressMember(o *object) *member {
	m := newMember(subject{idOf(o.Object), &o.Findings})
	m.Object = o.Object
	for key, value := range o.Object.Annotations {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			m.values[name] = value
		}
	}
	return m
}

// nameFields has findings name the place where the user wrote the value.
func (m *member) nameFields() {
	for i, finding := range *m.Findings {
		(*m.Findings)[i].Field = cmp.Or(m.fields[finding.Field], finding.Field)
	}
}

func (m *member) hold(finding report.Finding) {
	if m.network != nil {
		finding.Message += ", so the load balancer stays as it is"
	} else {
		finding.Message += ", so the Ingress keeps the rules that it last had"
	}
	m.held = true
	m.Findings.Add(finding)
}

func (m *member) close(finding report.Finding) {
	if m.network != nil {
		finding.Message += ", so the load balancer has no listeners"
		m.held = true
	} else {
		finding.Message += ", so the Ingress's rules answer 503"
	}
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

func readMembers(objects []*object, key string, in Inputs) (members []*member, err error) {
	for _, object := range objects {
		m, params := ingressMember(object), in.Class.paramsOf(object.Object)
		m.override(params)
		m.checkGroupAndClass(key, params)
		m.checkUnsupported()
		m.readListeners()
		m.readSettings()
		m.readMutualTLS()
		m.readProtections()
		if err := (&router{member: m, key: key, in: in}).readRoutes(); err != nil {
			return nil, fmt.Errorf("reading the backends of %s: %w", m.id, err)
		}
		members = append(members, m)
	}
	return members, nil
}

func (m *member) checkGroupAndClass(key string, params classParams) {
	switch group := m.values[groupName]; {
	case params.missing:
		m.holdWithoutClass(*params.fault)
	case params.excluded:
		m.held = true
		m.close(*params.fault)
	case params.fault != nil:
		m.held = true
		m.failGuard(classParameters, *params.fault)
	case group == "":
	case !GroupName.MatchString(group):
		m.hold(report.Refusef(reasonInvalid, field(groupName), "%q cannot name a group", group).Fix("use up to 63 lower-case letters, digits, hyphens and dots"))
	case group != key:
		m.hold(notAllowed(m.Object))
	}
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
	m.set(addressType, a.choice(addressType, string(types.IpAddressTypeIpv4), string(types.IpAddressTypeDualstack), string(types.IpAddressTypeDualstackWithoutPublicIpv4)))
	m.set(manageBackendRules, a.choice(manageBackendRules, "true", "false"))
	m.set(sslPolicy, a.text(sslPolicy, ""))
	m.setList(subnets, a.list(subnets))
	m.setList(securityGroups, a.list(securityGroups))
	m.readSources()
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
	for _, name := range sortedKeys(m.values) {
		if !strings.HasPrefix(name, listenerAttributes) {
			continue
		}
		if m.fields[field(name)] == "" && !slices.ContainsFunc(sortedKeys(m.ports), func(port int32) bool { return attributesOf(m.ports[port], port) == name }) {
			m.warn(report.Refusef(reasonInvalid, field(name), "there is no such listener").Fix("end the name in a listener's protocol and port, like HTTPS-443"))
			continue
		}
		for key, value := range a.pairs(name) {
			m.settings[name+"/"+key] = value
		}
	}
}

// attributesOf names the annotation that holds a listener's attributes.
func attributesOf(protocol types.ProtocolEnum, port int32) string {
	return fmt.Sprintf("%s%s-%d", listenerAttributes, protocol, port)
}

var validPrefixList = regexp.MustCompile(`^pl-[0-9a-f]+$`)

// sourcesOf names the setting that holds a port's inbound-cidrs and prefix lists.
func sourcesOf(port int32) string { return fmt.Sprint(inboundCIDRs, "/", port) }

func (m *member) readSources() {
	a := annotations{member: m}
	var ranges []string
	for _, item := range a.list(inboundCIDRs) {
		parsed, err := netip.ParsePrefix(item)
		if err != nil {
			a.invalid(inboundCIDRs, "write ranges like 10.0.0.0/8, with commas between them", "%q is not an address range", item)
			return
		}
		m.sources, ranges = append(m.sources, parsed.Masked()), append(ranges, parsed.Masked().String())
	}
	for _, item := range a.list(prefixLists) {
		if !validPrefixList.MatchString(item) {
			a.invalid(prefixLists, "write IDs like pl-0a1b2c3d, with commas between them", "%q is not a prefix list", item)
			return
		}
		m.prefixLists = append(m.prefixLists, item)
	}
	for port := range m.ports {
		if !m.portsUnknown {
			m.setList(sourcesOf(port), slices.Concat(ranges, m.prefixLists))
		}
	}
}

func (m *member) readListeners() {
	a := annotations{member: m}
	m.certificates = a.list(certificateARN)
	var entries []map[types.ProtocolEnum]int32
	_, m.portsUnknown = a.lookup(listenPorts)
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
	if m.portsUnknown = len(m.ports) == 0; m.portsUnknown {
		a.invalid(listenPorts, remedy, "there is no port")
	}
}
