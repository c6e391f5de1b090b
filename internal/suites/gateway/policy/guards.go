package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// guards are in nginx's order: what is cheap to refuse comes before what asks another server.
func (r reading) guards(spec *v1alpha1.Guards) (guards []routing.Filter) {
	if spec.Firewall != nil {
		guards = append(guards, r.firewall(spec.Firewall))
	}
	if limit := spec.ConcurrencyLimit; limit != nil {
		guards = append(guards, &filterspec.ConcurrencyLimit{
			ID: r.Key.String(), Limit: int(limit.Requests), Status: limitStatus(limit.StatusCode), Exempt: r.ranges("spec.concurrencyLimit.exempt", limit.Exempt),
		})
	}
	for i := range spec.RateLimits {
		guards = append(guards, r.rateLimit(&spec.RateLimits[i], fmt.Sprintf("spec.rateLimits[%d]", i)))
	}

	var alternatives []routing.Filter
	if addresses := spec.Addresses; addresses != nil {
		if len(addresses.Allow)+len(addresses.Deny) == 0 {
			r.check("spec.addresses", errors.New("it lists no address"))
		}
		if len(addresses.Deny) > 0 {
			guards = append(guards, &filterspec.AddressList{Deny: r.ranges("spec.addresses.deny", addresses.Deny)})
		}
		if len(addresses.Allow) > 0 {
			alternatives = append(alternatives, &filterspec.AddressList{Allow: r.ranges("spec.addresses.allow", addresses.Allow)})
		}
	}
	if spec.BasicAuth != nil {
		alternatives = append(alternatives, r.basicAuth(spec.BasicAuth))
	}
	if spec.ForwardAuth != nil {
		alternatives = append(alternatives, r.forwardAuth(spec.ForwardAuth))
	}
	if spec.Satisfy == v1alpha1.SatisfyAny && len(alternatives) > 1 {
		alternatives = []routing.Filter{&filterspec.AnyOf{Filters: alternatives}}
	}
	guards = append(guards, alternatives...)

	if spec.APIKey != nil {
		guards = append(guards, r.apiKey(spec.APIKey))
	}
	if spec.JWT != nil {
		guards = append(guards, r.jwt(spec.JWT))
	}
	if spec.OIDC != nil {
		guards = append(guards, r.oidc(spec.OIDC))
	}
	return guards
}

func limitStatus(code v1alpha1.StatusCode) int { return cmp.Or(int(code), http.StatusTooManyRequests) }

var periods = map[v1alpha1.Period]time.Duration{
	v1alpha1.Second: time.Second,
	v1alpha1.Minute: time.Minute,
	v1alpha1.Hour:   time.Hour,
	v1alpha1.Day:    24 * time.Hour,
}

func (r reading) rateLimit(spec *v1alpha1.RateLimit, field string) *filterspec.RateLimit {
	limit := &filterspec.RateLimit{
		ID: r.Key.String() + " " + field, Requests: int(spec.Requests), Per: periods[spec.Per], Burst: int(ptr.Deref(spec.Burst, spec.Requests-1)),
		Status: limitStatus(spec.StatusCode), Exempt: r.ranges(field+".exempt", spec.Exempt),
	}
	if limit.Requests < 1 || limit.Per == 0 {
		r.check(field, errors.New("it needs a positive number of requests, per Second, Minute, Hour or Day"))
	}
	if spec.Header != "" {
		limit.By, limit.Name = filterspec.ByHeader, string(spec.Header)
	}
	return limit
}

// inDialect has forward authentication ask as the route's product does.
func inDialect(guards []routing.Filter, dialect routing.Dialect) []routing.Filter {
	if dialect != routing.Nginx {
		return guards
	}
	adapted := make([]routing.Filter, len(guards))
	for i, guard := range guards {
		switch guard := guard.(type) {
		case *filterspec.ExternalAuth:
			own := *guard
			own.Subrequest = filterspec.IngressNginxSubrequest
			adapted[i] = &own
		case *filterspec.AnyOf:
			adapted[i] = &filterspec.AnyOf{Filters: inDialect(guard.Filters, dialect)}
		default:
			adapted[i] = guard
		}
	}
	return adapted
}

// addressRules stands among the plugins of a stream, which has no filters.
var addressRules = routing.PluginKind{Priority: 100_000, Guard: true, Streams: true}

// OnStream returns the policy's guards for a TLS, TCP or UDP route. ok is false if one of them needs HTTP.
func (p *Policy) OnStream() (plugins []routing.Plugin, ok bool) {
	for i, guard := range p.Guards {
		if _, isAddressList := guard.(*filterspec.AddressList); !isAddressList {
			return nil, false
		}
		// Of two plugins with one name, only the nearer would run.
		kind := addressRules
		kind.Name = fmt.Sprintf("addresses %d of %s", i+1, p.Key)
		plugins = append(plugins, routing.Plugin{Name: kind.Name, Ref: kind.Name, Protocols: []string{"tcp", "udp"}, Step: routing.PluginStep{Kind: &kind, Filter: guard}})
	}
	return plugins, p.Nginx == nil
}
