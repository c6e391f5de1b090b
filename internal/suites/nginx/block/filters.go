package block

import (
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// scripted is true if the order of nginx's rewrite phase matters.
func (b *Block) scripted() bool { return len(b.Statements) > 0 }

// Chain gives a location's filters.
func (b *Block) Chain() (chain []routing.Filter) {
	if len(b.Locations) > 0 {
		chain = append(chain, &filterspec.Locations{Nested: true, Blocks: b.Locations})
	}
	before := b.Before
	if b.Backend.BodyLimit > 0 {
		before = slices.Concat([]routing.Filter{&filterspec.BodyLimit{Bytes: b.Backend.BodyLimit}}, before)
	}
	if b.scripted() {
		chain = append(chain, b.script(before))
	} else {
		chain = slices.Concat(chain, b.ResponseFilters(), before)
	}
	chain = append(chain, b.Filters[PhaseRewrite]...)
	if b.scripted() {
		// The location that a rewrite leads to decides on the redirect to HTTPS.
		chain = append(chain, &filterspec.Rematch{})
	}
	chain = append(chain, b.Filters[PhaseHTTPS]...)
	if len(b.InputHeaders) > 0 {
		chain = append(chain, &filterspec.ProxyHeaders{AsClient: true, KeepForwarded: b.InNginxClass, Headers: b.InputHeaders})
	}
	chain = slices.Concat(chain, b.Filters[PhaseFirewall], b.Limits.filters(), b.accessFilters(), b.Filters[PhaseContent])
	passesClientsHeaders := !b.Forwards && b.passesAnywhere()
	if len(b.ProxyHeaders.Entries) > 0 || passesClientsHeaders {
		chain = append(chain, &filterspec.ProxyHeaders{FromClient: !b.Forwards, Headers: b.ProxyHeaders.Entries})
	}
	if b.Backend.Buffer && !b.Backend.IsGRPC() && b.passesAnywhere() {
		chain = append(chain, &filterspec.BufferRequest{})
	}
	return slices.Concat(chain, b.cacheFilters(), b.passFilters())
}

func (b *Block) ServerFilters() (filters []routing.Filter) {
	if b.scripted() {
		script := b.script(nil)
		script.OfServer = true
		filters = append(filters, script, &filterspec.Rematch{})
	}
	if len(b.Locations) > 0 {
		filters = append(filters, &filterspec.Locations{Blocks: b.Locations})
	}
	return filters
}

func (b *Block) passesAnywhere() bool {
	return b.Passes || slices.ContainsFunc(b.Ifs, func(inner *Block) bool { return inner.Pass != nil })
}

func (b *Block) script(before []routing.Filter) *filterspec.Script {
	script := &filterspec.Script{Before: before, Statements: b.Statements, Blocks: [][]routing.Filter{b.ResponseFilters()}}
	for _, inner := range b.Ifs {
		script.Blocks = append(script.Blocks, inner.ResponseFilters())
	}
	return script
}

func (b *Block) passFilters() (filters []routing.Filter) {
	for i, inner := range b.Ifs {
		if inner.Pass != nil {
			filters = append(filters, &filterspec.InBlocks{Blocks: []int{i + 1}, Filters: []routing.Filter{inner.Pass}})
		}
	}
	if b.Pass != nil {
		filters = append(filters, b.Pass)
	}
	return filters
}

// accessFilters joins the address rules and the authentication as satisfy says.
func (b *Block) accessFilters() []routing.Filter {
	rules := b.Access.Entries
	guards := b.Filters[PhaseAuthentication]
	choosesAmongGuards := b.SatisfyAny && len(guards) > 1
	if len(rules) == 0 && !choosesAmongGuards {
		return slices.Concat(b.AlwaysDeny, guards)
	}
	if !b.SatisfyAny || len(guards) == 0 {
		return slices.Concat(b.AlwaysDeny, []routing.Filter{AddressFilter(rules)}, guards)
	}
	if slices.ContainsFunc(rules, func(rule filterspec.AddressRule) bool { return rule.Allow }) {
		// A client that no rule covers has still to pass another guard.
		guards = slices.Concat([]routing.Filter{AddressFilter(append(slices.Clip(rules), filterspec.AddressRule{}))}, guards)
	}
	return append(slices.Clip(b.AlwaysDeny), &filterspec.AnyOf{Filters: guards})
}

// AddressFilter gives the usual rules, ranges to deny and then ranges to allow, the form that every data plane has.
func AddressFilter(rules []filterspec.AddressRule) routing.Filter {
	list := &filterspec.AddressList{}
	for _, rule := range rules {
		coversAll := !rule.Range.IsValid()
		deniesAfterAllowing := !rule.Allow && len(list.Allow) > 0
		switch {
		case coversAll && deniesAfterAllowing:
			return list
		case coversAll || deniesAfterAllowing:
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

// SlashRedirect leads to a path that ends in a slash.
func (b *Block) SlashRedirect(path string) routing.Filter {
	return &filterspec.Redirect{Status: http.StatusMovedPermanently, URL: routing.Text(path), KeepQuery: true, Absolute: !b.Response.Relative}
}
