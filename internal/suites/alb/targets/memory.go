package targets

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

// Memory is what is known of one key's target groups. It is safe for concurrent use.
type Memory struct {
	// mu guards the rest. Follow holds it while it runs.
	mu       sync.Mutex
	bindings []*Binding
	// source is the security group that targets must admit, and former one that they need not.
	source, former string
	// network is dropped by each full pass, so that drift is seen.
	network networkMemory
}

type networkMemory struct {
	ranges []netip.Prefix
	// groupOf has the security group that must admit the load balancer to a target, or "" if that is unclear.
	groupOf map[string]string
	groups  map[string]*cloud.SecurityGroup
	// closed is true once the rules for the former source have been revoked.
	closed bool
}

// Binding ties a target group to its Service. With no ARN, the group is still to be made.
type Binding struct {
	name, arn, Ingress       string
	Namespace, Service, Port string
	TargetType               types.TargetTypeEnum
	protocol                 types.ProtocolEnum
	ipv6, OtherVPC           bool
	// Admits is what a TargetGroupBinding wants in its targets' security groups.
	Admits []cloud.Permission
	Nodes  labels.Selector
	// healthPort is 0 for the traffic port.
	healthPort int32
	InUse      bool
	// registered is nil until AWS has been asked.
	registered map[target]types.TargetHealthStateEnum
	asked      time.Time
}

// SetBindings keeps what is known of the targets, but for the few groups that were asked about longest ago.
func (m *Memory) SetBindings(bindings []*Binding, source, former string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := slices.DeleteFunc(m.bindings, func(b *Binding) bool { return b.registered == nil })
	slices.SortFunc(known, func(a, b *Binding) int { return a.asked.Compare(b.asked) })
	for _, old := range known[min(pass.Rereads, len(known)):] {
		if at := slices.IndexFunc(bindings, func(b *Binding) bool { return b.arn == old.arn }); at >= 0 {
			maps.DeleteFunc(old.registered, func(_ target, state types.TargetHealthStateEnum) bool { return state == refusedTarget })
			bindings[at].registered = old.registered
			bindings[at].asked = old.asked
		}
	}
	m.bindings = bindings
	m.source = source
	m.former = former
	m.network = networkMemory{}
}

// StopAdmitting keeps Follow from letting in a security group that is about to be deleted.
func (m *Memory) StopAdmitting(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source == id {
		m.source = ""
	}
}

// Bind reads from a target group's tags which Service it is for.
func Bind(name string, g *stack.TargetGroup) *Binding {
	b := &Binding{
		name:       name,
		arn:        g.ARN,
		Ingress:    g.Tags[naming.TagIngress],
		Port:       g.Tags[naming.TagPort],
		TargetType: g.TargetType,
		protocol:   g.Protocol,
		ipv6:       g.IpAddressType == types.TargetGroupIpAddressTypeEnumIpv6,
	}
	b.Namespace, b.Service, _ = strings.Cut(g.Tags[naming.TagService], "/")
	if port, err := strconv.ParseInt(aws.ToString(g.HealthCheckPort), 10, 32); err == nil {
		b.healthPort = int32(port)
	}
	set := labels.Set{}
	for _, pair := range strings.Fields(g.Tags[naming.TagNodeLabels]) {
		key, value, _ := strings.Cut(pair, "=")
		set[key] = value
	}
	b.Nodes = labels.SelectorFromValidatedSet(set)
	return b
}

// TargetsPort stands, in a permission, for the port of each target.
const TargetsPort = -1
