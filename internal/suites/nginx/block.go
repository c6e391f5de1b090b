package nginx

import (
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// phase is where a filter stands in a location, in nginx's order.
type phase uint8

const (
	// phaseResponse filters only edit the response. The first one sees it last.
	phaseResponse phase = iota
	// phaseRewrite filters answer before any guard runs.
	phaseRewrite
	phaseHTTPS
	phaseFirewall
	// phaseAuthentication filters are joined as satisfy says.
	phaseAuthentication
	// phaseContent filters prepare the backend's request.
	phaseContent
	phases
)

// inherited is a list that a block takes from the one around it, unless it has entries of its own.
type inherited[T any] struct {
	entries []T
	owner   *block
}

func (l *inherited[T]) add(b *block, entries ...T) {
	if l.owner != b {
		l.entries, l.owner = nil, b
	}
	l.entries = append(slices.Clip(l.entries), entries...)
}

// block is the configuration of one level: the cluster, a server, a location or an if.
// Annotations and directives both write to it, and it becomes filters.
type block struct {
	// settings give the variables, and how the backend is reached.
	*settings
	backend backendSettings
	filters [phases][]routing.Filter

	access     inherited[filterspec.AddressRule]
	satisfyAny bool
	// alwaysDeny is checked whatever satisfy says.
	alwaysDeny []routing.Filter
	// authRequest is the path that an auth_request directive names.
	authRequest string
	authAssigns inherited[filterspec.Set]

	proxyHeaders inherited[filterspec.HeaderTemplate]
	inputHeaders []filterspec.HeaderTemplate
	// forwards is true inside an Ingress's own location, where the forwarded headers are set.
	forwards bool
	// ownLocation is that location, and alreadySet the headers that ingress-nginx sets there.
	ownLocation *block
	alreadySet  []string
	forwarding  *routing.Forwarding
	limits      limitSettings

	response  responseSettings
	cache     cacheSettings
	serverTLS serverTLS

	errorPages inherited[filterspec.ErrorPage]
	intercept  bool

	local
}

// local is what no inner block inherits.
type local struct {
	statements []filterspec.Statement
	ifs        []*block
	locations  []filterspec.Location
	before     []routing.Filter
	pass       *filterspec.ProxyPass
	// passes is true if the route's own backend, or pass, answers.
	passes, internal bool
	// upstream is the value of $proxy_upstream_name.
	upstream string
}

func (b *block) inner() *block {
	inner := *b
	inner.local = local{}
	return &inner
}

func (b *block) add(at phase, filters ...routing.Filter) {
	b.filters[at] = append(slices.Clip(b.filters[at]), filters...)
}

// scripted is true if the order of nginx's rewrite phase matters.
func (b *block) scripted() bool { return len(b.statements) > 0 }

// chain gives a location's filters.
func (b *block) chain() (chain []routing.Filter) {
	if len(b.locations) > 0 {
		chain = append(chain, &filterspec.Locations{Nested: true, Blocks: b.locations})
	}
	before := b.before
	if b.backend.bodyLimit > 0 {
		before = slices.Concat([]routing.Filter{&filterspec.BodyLimit{Bytes: b.backend.bodyLimit}}, before)
	}
	if b.scripted() {
		chain = append(chain, b.script(before))
	} else {
		chain = slices.Concat(chain, b.responseFilters(), before)
	}
	chain = append(chain, b.filters[phaseRewrite]...)
	if b.scripted() {
		// The location that a rewrite leads to decides on the redirect to HTTPS.
		chain = append(chain, &filterspec.Rematch{})
	}
	chain = append(chain, b.filters[phaseHTTPS]...)
	if len(b.inputHeaders) > 0 {
		chain = append(chain, &filterspec.ProxyHeaders{AsClient: true, KeepForwarded: b.inNginxClass, Headers: b.inputHeaders})
	}
	chain = slices.Concat(chain, b.filters[phaseFirewall], b.limits.filters(), b.accessFilters(), b.filters[phaseContent])
	if len(b.proxyHeaders.entries) > 0 || !b.forwards && b.passesAnywhere() {
		chain = append(chain, &filterspec.ProxyHeaders{FromClient: !b.forwards, Headers: b.proxyHeaders.entries})
	}
	if b.backend.buffer && !b.backend.speaksGRPC() && b.passesAnywhere() {
		chain = append(chain, &filterspec.BufferRequest{})
	}
	return slices.Concat(chain, b.cacheFilters(), b.passFilters())
}

func (b *block) passesAnywhere() bool {
	return b.passes || slices.ContainsFunc(b.ifs, func(inner *block) bool { return inner.pass != nil })
}

func (b *block) script(before []routing.Filter) *filterspec.Script {
	script := &filterspec.Script{Before: before, Statements: b.statements, Blocks: [][]routing.Filter{b.responseFilters()}}
	for _, inner := range b.ifs {
		script.Blocks = append(script.Blocks, inner.responseFilters())
	}
	return script
}

func (b *block) passFilters() (filters []routing.Filter) {
	for i, inner := range b.ifs {
		if inner.pass != nil {
			filters = append(filters, &filterspec.InBlocks{Blocks: []int{i + 1}, Filters: []routing.Filter{inner.pass}})
		}
	}
	if b.pass != nil {
		filters = append(filters, b.pass)
	}
	return filters
}

// accessFilters joins the address rules and the authentication as satisfy says.
func (b *block) accessFilters() []routing.Filter {
	rules, guards := b.access.entries, b.filters[phaseAuthentication]
	if len(rules) == 0 && (!b.satisfyAny || len(guards) < 2) {
		return slices.Concat(b.alwaysDeny, guards)
	}
	if !b.satisfyAny || len(guards) == 0 {
		return slices.Concat(b.alwaysDeny, []routing.Filter{addressFilter(rules)}, guards)
	}
	if slices.ContainsFunc(rules, func(rule filterspec.AddressRule) bool { return rule.Allow }) {
		// A client that no rule covers has still to pass another guard.
		guards = slices.Concat([]routing.Filter{addressFilter(append(slices.Clip(rules), filterspec.AddressRule{}))}, guards)
	}
	return append(slices.Clip(b.alwaysDeny), &filterspec.AnyOf{Filters: guards})
}

// addressFilter gives the usual rules, ranges to deny and then ranges to allow, the form that every data plane has.
func addressFilter(rules []filterspec.AddressRule) routing.Filter {
	list := &filterspec.AddressList{}
	for _, rule := range rules {
		switch {
		case !rule.Range.IsValid() && !rule.Allow && len(list.Allow) > 0:
			return list
		case !rule.Range.IsValid() || !rule.Allow && len(list.Allow) > 0:
			return &filterspec.AddressRules{Rules: rules}
		case rule.Allow:
			list.Allow = append(list.Allow, rule.Range)
		default:
			list.Deny = append(list.Deny, rule.Range)
		}
	}
	list.Allow = nil // Without a final deny, they admit nobody that the default does not.
	return list
}

func (b *block) guarded() bool {
	return len(b.access.entries)+len(b.alwaysDeny)+len(b.filters[phaseAuthentication]) > 0
}

// responseFilters are listed so that the backend's own headers are edited first, and compression comes last.
func (b *block) responseFilters() []routing.Filter {
	r := &b.response
	var filters []routing.Filter
	if r.rate.BytesPerSecond > 0 {
		filters = append(filters, new(r.rate))
	}
	if compress := r.compression(); compress != nil {
		filters = append(filters, compress)
	}
	if r.charset != "" {
		filters = append(filters, &filterspec.Charset{Name: r.charset})
	}
	if len(r.replacements.entries) > 0 {
		filters = append(filters, &filterspec.ReplaceText{
			Pairs: r.replacements.entries, Types: append([]string{"text/html"}, r.replaceTypes...), Once: !r.replaceAll, KeepLastModified: r.keepLastModified,
		})
	}
	if len(r.added.entries) > 0 {
		filters = append(filters, &filterspec.EditHeaders{Rules: r.added.entries})
	}
	if r.expires != nil {
		filters = append(filters, r.expires)
	}
	if len(r.set) > 0 {
		filters = append(filters, &filterspec.EditHeaders{Rules: r.set})
	}
	filters = append(filters, b.filters[phaseResponse]...)
	if backend := r.backendHeaders(); backend != nil {
		filters = append(filters, backend)
	}
	if len(b.errorPages.entries) > 0 {
		filters = append(filters, &filterspec.InterceptErrors{Pages: b.errorPages.entries, FromBackend: b.intercept})
	}
	return filters
}

// successful are the statuses that add_header applies to without always.
var successful = []int{
	http.StatusOK, http.StatusCreated, http.StatusNoContent, http.StatusPartialContent, http.StatusMovedPermanently,
	http.StatusFound, http.StatusSeeOther, http.StatusNotModified, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}
