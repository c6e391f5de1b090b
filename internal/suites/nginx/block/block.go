package block

import (
	"cmp"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

// Phase is where a filter stands in a location, in nginx's order.
type Phase uint8

const (
	// PhaseResponse filters only edit the response. The first one sees it last.
	PhaseResponse Phase = iota
	// PhaseRewrite filters answer before any guard runs.
	PhaseRewrite
	PhaseHTTPS
	PhaseFirewall
	// PhaseAuthentication filters are joined as satisfy says.
	PhaseAuthentication
	// PhaseContent filters prepare the backend's request.
	PhaseContent
	phases
)

// Block is the configuration of one level: the cluster, a server, a location or an if.
// Annotations and directives both write to it, and it becomes filters.
type Block struct {
	Variables *variable.Scope
	// InNginxClass is true under ingress-nginx's defaults.
	InNginxClass bool

	Backend Backend
	Filters [phases][]routing.Filter

	Access     Inherited[filterspec.AddressRule]
	SatisfyAny bool
	// AlwaysDeny is checked whatever satisfy says.
	AlwaysDeny []routing.Filter
	// AuthRequest is the path that an auth_request directive names.
	AuthRequest string
	AuthAssigns Inherited[filterspec.Set]

	ProxyHeaders Inherited[filterspec.HeaderTemplate]
	InputHeaders []filterspec.HeaderTemplate
	// Forwards is true inside an Ingress's own location, where the forwarded headers are set.
	Forwards bool
	// OwnLocation is that location, and AlreadySet the headers that ingress-nginx sets there.
	OwnLocation *Block
	AlreadySet  []string
	Forwarding  *routing.Forwarding
	Limits      Limits

	Response    Response
	Cache       Cache
	ServerTLS   ServerTLS
	NoAccessLog bool

	ErrorPages Inherited[filterspec.ErrorPage]
	Intercept  bool

	local
}

// local is what no inner block inherits.
type local struct {
	Statements []filterspec.Statement
	Ifs        []*Block
	Locations  []filterspec.Location
	Before     []routing.Filter
	Pass       *filterspec.ProxyPass
	// Passes is true if the route's own backend, or Pass, answers.
	Passes, Internal bool
	// Upstream is the value of $proxy_upstream_name.
	Upstream string
}

// Inner starts a block within this one.
func (b *Block) Inner() *Block {
	inner := *b
	inner.local = local{}
	return &inner
}

func (b *Block) Add(at Phase, filters ...routing.Filter) {
	b.Filters[at] = append(slices.Clip(b.Filters[at]), filters...)
}

// OwnForwarding gives the block a copy of its settings, to change.
func (b *Block) OwnForwarding() *routing.Forwarding {
	b.Forwarding = new(*cmp.Or(b.Forwarding, &routing.Forwarding{}))
	return b.Forwarding
}

// Guarded is true if an address rule or authentication may refuse a request.
func (b *Block) Guarded() bool {
	return len(b.Access.Entries)+len(b.AlwaysDeny)+len(b.Filters[PhaseAuthentication]) > 0
}
