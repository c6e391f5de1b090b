package routing

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// KongRoute is how Kong knows a route or stream.
type KongRoute struct {
	// Name is shared by the paths of one host and backend, which count together in rate limits.
	Name string
	Tags []string
	// Protocols are empty for the usual ones.
	Protocols []string
	// Headers are the values of [Match.Headers] as they were written, by canonical name.
	Headers map[string][]string
	// OwnRank is true if the route's Rank and any expression follow Kong's rules, which then need no help.
	OwnRank        bool
	RegexPriority  int32
	PathHandling   string
	StripPath      bool
	BufferRequest  bool
	BufferResponse bool
	// Port is where a stream arrives.
	Port Port
}

// KongService is how Kong knows a backend.
type KongService struct {
	Name     string
	Upstream string
	Source   report.Object
	Tags     []string
	// Balancing is a JSON object of the upstream's fields, which Kong takes in place of [Backend.Balancing].
	Balancing json.RawMessage
	// OwnTLS is true if the backend's TLS follows Kong's rules: its server name is the Host that it is sent.
	OwnTLS bool
	// Retries is a stream's. Nil is Kong's default.
	Retries *int
}

var kongIDSpace = uuid.MustParse("fd02801f-0957-4a15-a55a-c8d9606f30b5")

// KongID is the id that Kong Ingress Controller gives a name in a collection such as "consumers".
func KongID(collection, name string) string {
	return uuid.NewSHA1(uuid.NewSHA1(kongIDSpace, []byte(collection)), []byte(name)).String()
}

var observingPlugins = []string{
	"app-dynamics", "datadog", "file-log", "http-log", "kafka-log", "loggly", "opentelemetry", "prometheus",
	"statsd", "statsd-advanced", "syslog", "tcp-log", "udp-log", "zipkin",
}

// OnlyObserves is true of a plugin that changes no request or response, so that a route is safe without it.
func (p *Plugin) OnlyObserves() bool { return slices.Contains(observingPlugins, p.Name) }

// anonymousPlugins are those of Kong's own that never say who a request's consumer is.
var anonymousPlugins = []string{
	"acl", "acme", "aws-lambda", "azure-functions", "bot-detection", "correlation-id", "cors", "grpc-gateway", "grpc-web", "ip-restriction",
	"proxy-cache", "rate-limiting", "redirect", "request-size-limiting", "request-termination", "request-transformer",
	"response-ratelimiting", "response-transformer", "standard-webhooks",
}

// MayAuthenticate is true of a plugin that can identify a consumer, and of any that is not known.
func (p *Plugin) MayAuthenticate() bool {
	return !p.OnlyObserves() && !slices.Contains(anonymousPlugins, p.Name)
}

// The parts of a rank, from the highest: the sorts of condition, the headers, and an expression's priority.
const (
	kongSortsShift   = 48
	kongHeadersShift = 40
	kongExpression   = 1 << 32
)

// KongRank packs Kong's order into one number. A plain prefix with no other condition has zero, like the routes of other dialects.
func KongRank(match *Match, regexPriority int32) int64 {
	sorts := min(len(match.Methods), 1) + min(len(match.Headers), 1) + min(len(match.SNIs), 1)
	rank := int64(sorts)<<kongSortsShift | int64(min(len(match.Headers), 255))<<kongHeadersShift
	if match.Path.Type == PathRegex || match.Path.Type == PathExact {
		rank |= kongExpression | (int64(regexPriority) - math.MinInt32)
	}
	return rank
}

func (r *Route) RanksAsKong() bool {
	return r.Policy.Dialect == Kong && r.Kong != nil && r.Kong.OwnRank && !r.Fallback
}

// KongRank is the highest rank that the route has for any request.
func (r *Route) KongRank() int64 {
	if !r.EndsAsExpression() {
		return r.Rank
	}
	exact := r.Match
	exact.Path.Type = PathExact
	return KongRank(&exact, r.Kong.RegexPriority)
}

// EndsAsExpression is true for a Prefix, whose own path Kong matches with an expression.
func (r *Route) EndsAsExpression() bool {
	return r.RanksAsKong() && r.Match.Path.Type == PathPrefix && strings.TrimRight(r.Match.Path.Value, "/") != ""
}

// OutranksOnKong compares routes of different hosts. To Kong a host is just one more sort of condition.
func (r *Route) OutranksOnKong(narrower *Route) bool {
	order := func(r *Route) []int64 {
		sorts, plainHost, length := r.Rank>>kongSortsShift, int64(0), int64(0)
		if r.Host != "" {
			sorts++
			if r.Host[0] != '*' {
				plainHost = 1
			}
		}
		if r.Rank&kongExpression == 0 {
			length = int64(len(r.Match.Path.Value))
		}
		return []int64{sorts, plainHost, r.Rank & (1<<kongSortsShift - 1), length}
	}
	return r.RanksAsKong() && slices.Compare(order(r), order(narrower)) > 0
}
