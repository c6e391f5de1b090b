package wanted

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// coverage is what an annotation that restricts access covers in the AWS Load Balancer Controller.
type coverage uint8

const (
	ownRules coverage = iota + 1
	// ownPorts covers every member's rules on the Ingress's ports.
	ownPorts
	wholeGroup
)

// guard is an annotation that restricts access.
type guard struct {
	name     string
	coverage coverage
	// stem is how other spellings start.
	stem string
}

const (
	// maxEdits is how far a misspelling may be from a name.
	maxEdits = 2
)

var (
	guards = []guard{
		{name: annotation.AuthType, coverage: ownRules, stem: "auth"},
		{name: "auth-idp-cognito", coverage: ownRules, stem: "auth"},
		{name: "auth-idp-oidc", coverage: ownRules, stem: "auth"},
		{name: "jwt-validation", coverage: ownRules, stem: "jwt"},
		{name: "conditions", coverage: ownRules, stem: "condition"},
		{name: annotation.InboundCIDRs, coverage: ownPorts, stem: "inbound"},
		{name: annotation.PrefixLists, coverage: ownPorts, stem: "security-group-prefix"},
		{name: annotation.MutualTLS, coverage: ownPorts, stem: "mutual-auth"},
		{name: annotation.SecurityGroups, coverage: wholeGroup, stem: "security-group"},
		{name: annotation.WebACL, coverage: wholeGroup, stem: "waf"},
		{name: "web-acl-id", coverage: wholeGroup, stem: "web-acl"},
	}
	classParameters = guard{name: "IngressClass parameters", coverage: wholeGroup}

	// othersGuard matches what restricts access in other controllers.
	othersGuard = regexp.MustCompile(`(?i)^((nginx\.)?ingress\.(kubernetes|k8s)\.io/(auth-(type|url|tls-secret)|\w+list-source-ranges?)` +
		`|nginx\.org/basic-auth-secret|konghq\.com/plugins?)$`)
)

// GuardNamed returns the guard that a name after our prefix is, or is a near miss of. Its coverage is 0 if there is none.
func GuardNamed(name string) guard {
	name = strings.ToLower(name)
	if end := strings.IndexAny(name, "./"); end > 0 {
		name = name[:end]
	}
	for _, g := range guards {
		if strings.HasPrefix(name, g.stem) || levenshtein.ComputeDistance(name, g.name) <= maxEdits {
			return g
		}
	}
	return guard{}
}

// switchedOff reports whether a value asks for no restriction. Charts write an empty ACL where there is none.
func (g guard) switchedOff(value string) bool {
	isACL := g.coverage == wholeGroup && g.name != annotation.SecurityGroups
	return value == "none" || (value == "" && isACL)
}

// cutDomain returns the name of an annotation that has our prefix, or a near miss of it.
func cutDomain(key string) (name string, ok bool) {
	domain, name, _ := strings.Cut(key, "/")
	domain = strings.Replace(strings.ToLower(domain), ".k8s.", ".kubernetes.", 1)
	const maxDomainEdits = 3
	return name, levenshtein.ComputeDistance(domain+"/", annotation.Prefix) <= maxDomainEdits
}

// unmetGuard is a restriction that a member asks for and that cannot be applied.
type unmetGuard struct {
	guard
	// ports narrows ownPorts, if it is not nil.
	ports []int32
}

// FailGuard closes the member, and has the plan close whatever else the guard covers.
func (m *Member) FailGuard(g guard, finding report.Finding) {
	m.close(finding)
	m.unmet = append(m.unmet, unmetGuard{guard: g})
}

// mutualTLSPorts returns the ports on which the annotation is not off, or nil if it cannot be read.
func mutualTLSPorts(value string) []int32 {
	var entries []struct {
		Port int32
		Mode string
	}
	if json.Unmarshal([]byte(value), &entries) != nil || len(entries) == 0 {
		return nil
	}
	ports := []int32{}
	for _, entry := range entries {
		if entry.Port == 0 {
			return nil
		} else if entry.Mode != "off" {
			ports = append(ports, entry.Port)
		}
	}
	return ports
}

// MayListenOn is true for every port if the member's ports are unknown.
func (m *Member) MayListenOn(port int32) bool { return m.PortsUnknown || m.Ports[port] != "" }

// AdmitsAll reports whether the member's inbound-cidrs and prefix lists let in all of the sources.
func (m *Member) AdmitsAll(sources []string) bool {
	if len(m.sources) == 0 && len(m.prefixLists) == 0 {
		return true
	}
	for _, source := range lists.Without(sources, m.prefixLists) {
		open, err := netip.ParsePrefix(source)
		if err != nil {
			return false
		}
		within := func(own netip.Prefix) bool { return own.Bits() <= open.Bits() && own.Contains(open.Addr()) }
		if !slices.ContainsFunc(m.sources, within) {
			return false
		}
	}
	return true
}

// UnmetGuardOn names a restriction that the member asks for on a port and that cannot be applied, or returns "".
func (m *Member) UnmetGuardOn(port int32) string {
	for _, g := range m.unmet {
		onPort := m.MayListenOn(port) && (g.ports == nil || slices.Contains(g.ports, port))
		if g.coverage == wholeGroup || (g.coverage == ownPorts && onPort) {
			return g.name
		}
	}
	return ""
}

// RestrictsAccess reports whether an annotation or setting is a guard, or a near miss of one.
func RestrictsAccess(name string) bool { return GuardNamed(name).coverage != 0 }
