package wanted

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (m *Member) readSettings() {
	a := annotations{member: m}
	m.Order = a.number("group.order", 0, -maxOrder, maxOrder)
	m.Set(annotation.Scheme, a.choice(annotation.Scheme, cloud.SchemeInternal, cloud.SchemeInternetFacing))
	m.Set(annotation.AddressType, a.choice(annotation.AddressType, string(types.IpAddressTypeIpv4), string(types.IpAddressTypeDualstack), string(types.IpAddressTypeDualstackWithoutPublicIpv4)))
	m.Set(annotation.ManageBackendRules, a.choice(annotation.ManageBackendRules, "true", "false"))
	m.Set(annotation.SSLPolicy, a.text(annotation.SSLPolicy, ""))
	m.SetList(annotation.Subnets, a.list(annotation.Subnets))
	m.SetList(annotation.SecurityGroups, a.list(annotation.SecurityGroups))
	m.readSources()
	if port := a.number(annotation.SSLRedirect, 0, 1, cloud.MaxPort); port != 0 {
		m.Set(annotation.SSLRedirect, strconv.Itoa(int(port)))
	}
	if name, ok := a.lookup(annotation.BalancerName); ok && !naming.IsBalancerName(name) {
		a.invalid(annotation.BalancerName, "use up to 32 letters, digits and inner hyphens, not starting with internal-", "%q cannot name a load balancer", name)
	} else {
		m.Set(annotation.BalancerName, name)
	}
	for key, value := range a.pairs(annotation.BalancerAttributes) {
		m.Settings[annotation.BalancerAttributes+"/"+key] = value
	}
	for key, value := range a.tags() {
		m.Settings[annotation.ResourceTags+"/"+key] = value
	}
	for _, name := range lists.SortedKeys(m.Values) {
		if !strings.HasPrefix(name, annotation.ListenerAttributes) {
			continue
		}
		writtenElsewhere := m.fields[annotation.Field(name)] != ""
		hasListener := slices.ContainsFunc(lists.SortedKeys(m.Ports), func(port int32) bool { return annotation.AttributesOf(m.Ports[port], port) == name })
		if !writtenElsewhere && !hasListener {
			m.Warn(report.Refusef(reason.Invalid, annotation.Field(name), "there is no such listener").Fix("end the name in a listener's protocol and port, like HTTPS-443"))
			continue
		}
		for key, value := range a.pairs(name) {
			m.Settings[name+"/"+key] = value
		}
	}
}

var validPrefixList = regexp.MustCompile(`^pl-[0-9a-f]+$`)

func (m *Member) readSources() {
	a := annotations{member: m}
	var ranges []string
	for _, item := range a.list(annotation.InboundCIDRs) {
		parsed, err := netip.ParsePrefix(item)
		if err != nil {
			a.invalid(annotation.InboundCIDRs, "write ranges like 10.0.0.0/8, with commas between them", "%q is not an address range", item)
			return
		}
		m.sources = append(m.sources, parsed.Masked())
		ranges = append(ranges, parsed.Masked().String())
	}
	for _, item := range a.list(annotation.PrefixLists) {
		if !validPrefixList.MatchString(item) {
			a.invalid(annotation.PrefixLists, "write IDs like pl-0a1b2c3d, with commas between them", "%q is not a prefix list", item)
			return
		}
		m.prefixLists = append(m.prefixLists, item)
	}
	for port := range m.Ports {
		if !m.PortsUnknown {
			m.SetList(annotation.SourcesOf(port), slices.Concat(ranges, m.prefixLists))
		}
	}
}

// readProtections reads the Shield and web ACL annotations. An ACL's name stands in the setting of its ARN until it is resolved.
func (m *Member) readProtections() {
	a := annotations{member: m}
	m.Set(annotation.ShieldAdvanced, a.choice(annotation.ShieldAdvanced, "true", "false"))
	switch arn, name := a.text(annotation.WebACL, ""), a.text(annotation.WebACLName, ""); {
	case arn != "" && arn != annotation.NoACL && !cloud.IsARN(arn):
		a.invalid(annotation.WebACL, "give a regional web ACL's ARN, or use "+annotation.WebACLName, "%q is not an ARN", arn)
	case arn == "" || arn == annotation.NoACL:
		m.Set(annotation.WebACL, cmp.Or(name, arn))
	default:
		m.Set(annotation.WebACL, arn)
	}
}
