package policy

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Settings are those of a policy that a nearer one replaces. A zero field is not set.
type Settings struct {
	HTTPSRedirect  v1alpha1.HTTPSRedirect
	MaxBodyBytes   *int64
	BufferRequests *bool
	RewritePath    string
	Compress       *filterspec.Compress
	Cache          *filterspec.Cache
	ErrorPages     *filterspec.ErrorPages
	Timeouts       *routing.Timeouts
	Retry          *routing.Retry
	Balancing      *routing.Balancing
	Session        *gatewayv1.SessionPersistence
	HealthCheck    *routing.ActiveCheck
}

// fillIn takes from other what is not set.
func (s *Settings) fillIn(other *Settings) {
	s.HTTPSRedirect = cmp.Or(s.HTTPSRedirect, other.HTTPSRedirect)
	s.MaxBodyBytes = cmp.Or(s.MaxBodyBytes, other.MaxBodyBytes)
	s.BufferRequests = cmp.Or(s.BufferRequests, other.BufferRequests)
	s.RewritePath = cmp.Or(s.RewritePath, other.RewritePath)
	s.Compress = cmp.Or(s.Compress, other.Compress)
	s.Cache = cmp.Or(s.Cache, other.Cache)
	s.ErrorPages = cmp.Or(s.ErrorPages, other.ErrorPages)
	s.Timeouts = cmp.Or(s.Timeouts, other.Timeouts)
	s.Retry = cmp.Or(s.Retry, other.Retry)
	s.Balancing = cmp.Or(s.Balancing, other.Balancing)
	s.Session = cmp.Or(s.Session, other.Session)
	s.HealthCheck = cmp.Or(s.HealthCheck, other.HealthCheck)
}

func (r reading) settings(spec *v1alpha1.Settings) Settings {
	s := Settings{HTTPSRedirect: spec.HTTPSRedirect, BufferRequests: spec.BufferRequests, RewritePath: spec.RewritePath, Session: spec.SessionPersistence}
	r.template("spec.rewritePath", spec.RewritePath)
	if spec.MaxBodySize != nil {
		s.MaxBodyBytes = new(spec.MaxBodySize.Value())
		if *s.MaxBodyBytes < 0 {
			r.check("spec.maxBodySize", errors.New("it is negative"))
		}
	}
	if spec.Compression != nil {
		s.Compress = compression(spec.Compression)
	}
	if spec.Cache != nil {
		s.Cache = r.cache(spec.Cache)
	}
	if spec.ErrorPages != nil {
		s.ErrorPages = r.errorPages(spec.ErrorPages)
	}
	if spec.Timeouts != nil {
		s.Timeouts = r.timeouts(spec.Timeouts)
	}
	if retry := spec.Retry; retry != nil {
		s.Retry = &routing.Retry{
			Tries: 1 + max(0, int(retry.Attempts)), OnError: true, OnTimeout: true, OnStatus: statuses(retry.StatusCodes),
			Backoff: r.duration("spec.retry.backoff", retry.Backoff), NonIdempotent: retry.NonIdempotent,
		}
	}
	if spec.Balancing != nil {
		s.Balancing = r.balancing(spec.Balancing)
	}
	if spec.SessionPersistence != nil {
		_, err := Affinity(spec.SessionPersistence, "")
		r.check("spec.sessionPersistence", err)
	}
	if spec.HealthCheck != nil {
		s.HealthCheck = r.healthCheck(spec.HealthCheck)
	}
	return s
}

func statuses(codes []v1alpha1.StatusCode) (numbers []int) {
	for _, code := range codes {
		numbers = append(numbers, int(code))
	}
	return numbers
}

var compressible = []string{
	"text/html", "text/css", "text/plain", "text/javascript", "application/javascript", "application/json", "application/xml", "image/svg+xml",
}

func compression(spec *v1alpha1.Compression) *filterspec.Compress {
	encoding := func(name v1alpha1.Encoding, level int) *filterspec.Encoding {
		if len(spec.Encodings) > 0 && !slices.Contains(spec.Encodings, name) {
			return nil
		}
		e := &filterspec.Encoding{Level: level, MinLength: 256}
		if spec.MinSize != nil {
			e.MinLength = max(1, spec.MinSize.Value())
		}
		for _, name := range spec.ContentTypes {
			e.Types = append(e.Types, strings.ToLower(name))
		}
		if e.Types == nil {
			e.Types = compressible
		}
		return e
	}
	return &filterspec.Compress{Gzip: encoding(v1alpha1.Gzip, 1), Brotli: encoding(v1alpha1.Brotli, 4), Vary: true}
}

// cacheKey keeps apart the routes of one policy, which a header may choose between.
var cacheKey = routing.Template{
	{Variable: routing.VarObjectName}, {Text: " "}, {Variable: routing.VarUpstreamName}, {Text: " "},
	{Variable: routing.VarScheme}, {Text: "://"}, {Variable: routing.VarHeader, Text: "Host"}, {Variable: routing.VarRequestURI},
}

func (r reading) cache(spec *v1alpha1.Cache) *filterspec.Cache {
	age := r.duration("spec.cache.maxAge", &spec.MaxAge)
	cache := &filterspec.Cache{
		ID: r.Key.String(), Key: cacheKey, Methods: []string{http.MethodGet, http.MethodHead},
		For: map[int]time.Duration{http.StatusOK: age, http.StatusMovedPermanently: age, http.StatusFound: age},
	}
	if spec.ServeStale {
		cache.StaleOn = []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	}
	return cache
}

func (r reading) errorPages(spec *v1alpha1.ErrorPages) *filterspec.ErrorPages {
	var findings report.Findings
	ref := backend.Ref{Namespace: r.Key.Namespace, Name: string(spec.Service), Port: intstr.FromInt32(spec.Port), Field: "spec.errorPages.service"}
	resolved := backend.Resolve(r.in.Services, ref, &findings)
	for _, finding := range findings {
		finding.Severity = report.Warning // The routes themselves still work.
		r.Findings.Add(finding)
	}
	resolved.FollowAppProtocol()
	return &filterspec.ErrorPages{Statuses: statuses(spec.StatusCodes), Backend: resolved.Backend, ListedOnly: true}
}

func (r reading) timeouts(spec *v1alpha1.Timeouts) *routing.Timeouts {
	limit := func(field string, text *gatewayv1.Duration) time.Duration {
		if text == nil {
			return 0
		}
		return cmp.Or(r.duration("spec.timeouts."+field, text), routing.NoTimeout)
	}
	return &routing.Timeouts{
		Connect: limit("connect", spec.Connect), Read: limit("read", spec.Read), Write: limit("write", spec.Write), Request: limit("request", spec.Request),
	}
}

var algorithms = map[v1alpha1.Algorithm]routing.Algorithm{
	v1alpha1.RoundRobin:     routing.RoundRobin,
	v1alpha1.LeastRequests:  routing.LeastConnections,
	v1alpha1.LowestLatency:  routing.LowestLatency,
	v1alpha1.ConsistentHash: routing.ConsistentHash,
}

func (r reading) balancing(spec *v1alpha1.Balancing) *routing.Balancing {
	algorithm, known := algorithms[spec.Algorithm]
	if !known {
		r.check("spec.balancing.algorithm", errors.New("it is not RoundRobin, LeastRequests, LowestLatency or ConsistentHash"))
	}
	balancing := &routing.Balancing{Algorithm: algorithm}
	if spec.HashKey != "" {
		balancing.HashOn = []routing.Template{r.template("spec.balancing.hashKey", spec.HashKey)}
	}
	return balancing
}

func statusRange(from, to int) (all []int) {
	for status := from; status < to; status++ {
		all = append(all, status)
	}
	return all
}

var passingStatuses, failingStatuses = statusRange(200, 400), statusRange(400, 600)

func (r reading) healthCheck(spec *v1alpha1.HealthCheck) *routing.ActiveCheck {
	interval := max(time.Second, cmp.Or(r.duration("spec.healthCheck.interval", spec.Interval), 10*time.Second))
	failures := cmp.Or(int(spec.FailureThreshold), 3)
	check := &routing.ActiveCheck{
		Type: "http", Path: spec.Path, Concurrency: 10, Timeout: r.duration("spec.healthCheck.timeout", spec.Timeout),
		HealthyInterval: interval, UnhealthyInterval: interval,
		Thresholds: routing.HealthThresholds{
			HealthyStatuses: passingStatuses, UnhealthyStatuses: failingStatuses,
			Successes: cmp.Or(int(spec.SuccessThreshold), 1), HTTPFailures: failures, TCPFailures: failures, Timeouts: failures,
		},
	}
	if spec.Path == "" {
		check.Type = "tcp"
	}
	return check
}
