package wanted

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const maxOrder = 1000

// Member is what one Ingress or Service asks of its load balancer.
type Member struct {
	// ID is the object's namespace and name, as tags have it.
	ID       string
	Findings *report.Findings
	// Object is nil for a Service.
	Object *netv1.Ingress
	// Values are its annotations, by the names that an Ingress's have after the
	// prefix. fields says where a value really stands, if that is elsewhere.
	Values, fields map[string]string
	// Held keeps the rules that AWS has for it, in place of those it asks for now.
	Held bool
	// Unseen is true for a held member whose settings are out of view. They are taken to be what AWS has.
	Unseen bool
	// Closed makes its rules, held or not, answer 503.
	Closed bool
	unmet  []unmetGuard

	Order int32
	// Settings are those that the group must agree on, by annotation. An
	// attribute or tag is "annotation/key", a port's sources are "annotation/port", and a list is sorted.
	Settings map[string]string
	Ports    map[int32]types.ProtocolEnum
	// PortsUnknown is true if listen-ports cannot be read.
	PortsUnknown bool
	sources      []netip.Prefix
	prefixLists  []string
	SubnetTags   map[string][]string
	Certificates []string
	Routes       []*Route
	// Fallback is the default backend, if any.
	Fallback     *Route
	TargetGroups map[string]*TargetGroup
	// Unclaimed is true once AWS has refused the rules that keep others off its paths.
	Unclaimed bool
	// Network is nil for an Ingress.
	Network *networkSettings
}

// NewMember returns a member that asks for nothing yet.
func NewMember(id string, findings *report.Findings) *Member {
	return &Member{
		ID:           id,
		Findings:     findings,
		Values:       map[string]string{},
		fields:       map[string]string{},
		Settings:     map[string]string{},
		TargetGroups: map[string]*TargetGroup{},
	}
}

// NameFields has findings name the place where the user wrote the value.
func (m *Member) NameFields() {
	for i, finding := range *m.Findings {
		(*m.Findings)[i].Field = cmp.Or(m.fields[finding.Field], finding.Field)
	}
}

// Hold reports a fault, and leaves what AWS has for the member as it is.
func (m *Member) Hold(finding report.Finding) {
	if m.Network != nil {
		finding.Message += ", so the load balancer stays as it is"
	} else {
		finding.Message += ", so the Ingress keeps the rules that it last had"
	}
	m.Held = true
	m.Findings.Add(finding)
}

// close reports a fault, and stops serving the member's requests.
func (m *Member) close(finding report.Finding) {
	if m.Network != nil {
		finding.Message += ", so the load balancer has no listeners"
		m.Held = true
	} else {
		finding.Message += ", so the Ingress's rules answer 503"
	}
	m.Closed = true
	m.Findings.Add(finding)
}

// ListensOn reports whether one of the member's ports has the protocol.
func (m *Member) ListensOn(protocol types.ProtocolEnum) bool {
	for _, own := range m.Ports {
		if own == protocol {
			return true
		}
	}
	return false
}

// Set gives the member a setting, unless the value is empty.
func (m *Member) Set(name, value string) {
	if value != "" {
		m.Settings[name] = value
	}
}

// SetList is Set for a list, which it sorts so that members can be compared.
func (m *Member) SetList(name string, values []string) {
	m.Set(name, strings.Join(lists.SortedSet(values), ","))
}

// Clone returns a copy that can be held, closed or given findings with no effect on m.
func (m *Member) Clone() *Member {
	clone := *m
	clone.Findings = new(slices.Clone(*m.Findings))
	clone.Settings = maps.Clone(m.Settings)
	clone.unmet = slices.Clone(m.unmet)
	clone.TargetGroups = map[string]*TargetGroup{}
	for name, g := range m.TargetGroups {
		group := *g
		group.Owner = &clone
		clone.TargetGroups[name] = &group
	}
	return &clone
}

// AnnotationPairs reads one of the member's annotations as key=value,key=value.
func (m *Member) AnnotationPairs(name string) map[string]string {
	return annotations{member: m}.pairs(name)
}

// RejectAnnotation reports a bad value. The member is held, or closed if the annotation restricts access.
func (m *Member) RejectAnnotation(name, remedy, format string, args ...any) {
	annotations{member: m}.invalid(name, remedy, format, args...)
}

// AllRoutes returns the member's paths, and then its default backend if it has one.
func (m *Member) AllRoutes() []*Route {
	if m.Fallback == nil {
		return m.Routes
	}
	return append(slices.Clone(m.Routes), m.Fallback)
}

// Refuse holds a member for one of its settings. If that restricts access, its rules answer 503.
func (m *Member) Refuse(name string, finding report.Finding) {
	asksForInternal := name == annotation.Scheme && m.Settings[annotation.Scheme] != cloud.SchemeInternetFacing
	delete(m.Settings, name)
	if RestrictsAccess(name) || asksForInternal {
		m.Held = true
		m.close(finding)
	} else {
		m.Hold(finding)
	}
}
