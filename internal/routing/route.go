package routing

import (
	"cmp"
	"time"
)

// Filter is the settings of one step between matching a route and reaching its backend. Filters
// are data: each data plane carries them out or refuses the route.
type Filter interface {
	// FilterName is the step's name in explanations and refusals.
	FilterName() string
}

// Route sends matching HTTP requests to backends.
type Route struct {
	Scope Scope
	// Host is a lower-case name, "*.suffix", or empty for every host.
	Host  string
	Match Match
	// Rank orders a host's routes before anything else does, highest first.
	Rank int64
	// Fallback routes take what no other route of their host matches.
	Fallback bool
	// Implicit routes are added by the class's product, not written by a user.
	// They come after the written routes whose path is as long.
	Implicit bool
	// Guarded is true if the route turns some clients away.
	Guarded bool
	// Field is where the route stands in its object, such as spec.rules[0].http.paths[1].
	Field string
	// Closed, when set, is why the route answers 503. A closed route keeps its
	// claim, so that no wider route takes its requests.
	Closed string
	// Backends share requests by weight. With none, a request that no filter answers gets 500.
	Backends []Backend
	// Policy is never nil. The routes of one object usually share it.
	Policy *Policy
	// Canary makes this route a side branch of the route with the same host and
	// match, under that route's Policy. It is never served alone.
	Canary *Canary
	// Kong is what only Kong's vocabulary can say. It may be nil.
	Kong *KongRoute
	// Nginx is set for the rules of a class of ingress-nginx's.
	Nginx *NginxLocation
	// RewritePattern is for a [RewritePath] that has no pattern of its own.
	RewritePattern *Expression
}

// Dialect selects whose conventions the proxy follows for a route: the
// forwarded headers that it sets and the bodies of its own errors.
type Dialect uint8

// The dialects.
const (
	Standard Dialect = iota
	Nginx
	Kong
)

// Policy is how a route treats requests, apart from where they go.
type Policy struct {
	Dialect Dialect
	// Filters see the request in order, and the response in reverse. An HTTPS requirement that is not InOrder comes before all.
	Filters []Filter
	// FiltersBeforePlugins is how many of the Filters run before any plugin.
	FiltersBeforePlugins int
	// Plugins are the route's own Kong plugins.
	Plugins  []Plugin
	Timeouts Timeouts
	// Retry is nil for the default: other endpoints are tried when a dial fails.
	Retry *Retry
	// HostGuard, when set, is the ID of the ClientAuth that this route relies
	// on. If another holds the host, the route answers 503.
	HostGuard string
	// Forwarding is for the Nginx dialect, and may be nil.
	Forwarding *Forwarding
	// FollowsServiceAffinity heeds the affinity cookie that another route sets for the same port of the Service.
	FollowsServiceAffinity bool
	// KeepsRequest remembers the client's headers, for variables and for internal redirects.
	KeepsRequest bool
	NoAccessLog  bool
	// Tracing is nil to follow the process.
	Tracing *Tracing
	// Sources name the policy objects that had a say, the widest first. They are for explanations.
	Sources []string
}

// IsPlain reports whether the policy is as good as the zero one.
func (p *Policy) IsPlain() bool {
	hasSteps := len(p.Filters) > 0 || len(p.Plugins) > 0 || p.FiltersBeforePlugins > 0 || p.HostGuard != ""
	tunesBackend := p.Timeouts != Timeouts{} || p.Retry != nil || p.FollowsServiceAffinity
	changesHeaders := p.Dialect != Standard || p.Forwarding != nil || p.KeepsRequest
	changesRecords := p.NoAccessLog || p.Tracing != nil || len(p.Sources) > 0
	return !hasSteps && !tunesBackend && !changesHeaders && !changesRecords
}

// NoTimeout lifts a limit that would otherwise have a default.
const NoTimeout time.Duration = -1

// Timeouts bound an exchange with a backend. Zero means the data plane's default.
type Timeouts struct {
	Connect time.Duration
	// Read and Write measure silence, not total time.
	Read  time.Duration
	Write time.Duration
	// Request bounds the whole request, and Attempt each try. They have no default.
	Request time.Duration
	Attempt time.Duration
}

// Retry says when another endpoint is tried, provided that the client has been
// sent nothing and the body can be sent again.
type Retry struct {
	// Tries counts the first attempt too. Zero means one for each endpoint.
	Tries int
	// Within stops further tries this long after the first began. Zero is no limit.
	Within    time.Duration
	Backoff   time.Duration
	OnError   bool
	OnTimeout bool
	OnStatus  []int
	// NonIdempotent allows POST, PATCH and LOCK to be sent twice.
	NonIdempotent bool
}

// Canary decides which requests leave the main route: by header, then by
// cookie, then by weight. An affinity cookie comes before all three.
type Canary struct {
	// Header decides by "always" and "never", unless HeaderMatch is set.
	Header      string
	HeaderMatch *ValueMatch
	Cookie      string
	Weight      int
	WeightTotal int
	// OwnAffinity keeps the main route's affinity from the canary, which then pins clients only by its own.
	OwnAffinity bool
}

// Share is the part of such requests that the canary gets. asked is true if a header or cookie decided.
func (c *Canary) Share(v *Values) (share float64, asked bool) {
	var words [2]string
	if values := v.Header.Values(c.Header); len(values) > 0 && c.HeaderMatch == nil {
		words[0] = values[0]
	} else if len(values) > 0 && c.HeaderMatch.Matches(values[0]) {
		return 1, true
	}
	if c.Cookie != "" {
		words[1] = v.Cookie(c.Cookie)
	}
	for _, word := range words {
		switch word {
		case "always":
			return 1, true
		case "never":
			return 0, true
		}
	}
	return min(1, float64(c.Weight)/float64(cmp.Or(c.WeightTotal, 100))), false
}
