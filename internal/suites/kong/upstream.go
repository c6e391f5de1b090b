package kong

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// kongUpstream is an upstream's settings under Kong's names.
type kongUpstream struct {
	kongv1.Upstream
	StickyCookie     string `json:"sticky_sessions_cookie,omitempty"`
	StickyCookiePath string `json:"sticky_sessions_cookie_path,omitempty"`
}

// readUpstream prefers the Service's policy to the upstream of its KongIngress, which may be nil.
func (in AnnotationInputs) readUpstream(a *annotations, inherited *kongv1.Upstream) (upstream kongUpstream) {
	if inherited != nil {
		upstream.Upstream = *inherited
	}
	if name := a.get("upstream-policy"); name != "" {
		if policy, err := in.Policies.Get(a.owner.Namespace, name); err != nil {
			a.findings.Add(asWarning(unreadable(err, "KongUpstreamPolicy "+a.owner.Namespace+"/"+name, a.field("upstream-policy"), "it is ignored")))
		} else {
			host := upstream.HostHeader
			upstream = fromPolicy(&policy.Spec)
			upstream.HostHeader = host
		}
	}
	// Kong refuses a cookie path without its first slash, and browsers ignore one.
	for _, path := range []*string{&upstream.HashOnCookiePath, &upstream.StickyCookiePath} {
		if *path != "" && !strings.HasPrefix(*path, "/") {
			*path = "/" + *path
		}
	}
	return upstream
}

func fromPolicy(spec *kongv1beta1.UpstreamPolicySpec) (u kongUpstream) {
	u.Algorithm = spec.Algorithm
	u.Slots = spec.Slots
	if on := spec.HashOnFallback; on != nil {
		u.HashFallback = hashSource(on)
		u.HashFallbackHeader = on.Header
		u.HashFallbackQueryArg = on.QueryArg
		u.HashFallbackURICapture = on.URICapture
		u.HashOnCookie = on.Cookie
		u.HashOnCookiePath = on.CookiePath
	}
	if on := spec.HashOn; on != nil {
		u.HashOn = hashSource(on)
		u.HashOnHeader = on.Header
		u.HashOnQueryArg = on.QueryArg
		u.HashOnURICapture = on.URICapture
		u.HashOnCookie, u.HashOnCookiePath = cmp.Or(on.Cookie, u.HashOnCookie), cmp.Or(on.CookiePath, u.HashOnCookiePath)
	}
	if sticky := spec.StickySessions; sticky != nil {
		u.StickyCookie = sticky.Cookie
		u.StickyCookiePath = sticky.CookiePath
	}
	checks := spec.Healthchecks
	if checks == nil {
		return u
	}
	u.Healthchecks = &kongv1.Healthchecks{}
	if checks.Threshold != nil {
		u.Healthchecks.Threshold = new(float64(*checks.Threshold))
	}
	if checks.Passive != nil {
		u.Healthchecks.Passive = new(fromPolicyCheck(checks.Passive))
	}
	if active := checks.Active; active != nil {
		u.Healthchecks.Active = &kongv1.ActiveCheck{
			PassiveCheck: fromPolicyCheck(&active.PassiveCheck), Concurrency: active.Concurrency, HTTPPath: active.HTTPPath,
			HTTPSSNI: active.HTTPSSNI, HTTPSVerifyCertificate: active.HTTPSVerifyCertificate, Timeout: active.Timeout, Headers: active.Headers,
		}
	}
	return u
}

func fromPolicyCheck(check *kongv1beta1.PassiveCheck) kongv1.PassiveCheck {
	return kongv1.PassiveCheck{Type: check.Type, Healthy: (*kongv1.Healthy)(check.Healthy), Unhealthy: (*kongv1.Unhealthy)(check.Unhealthy)}
}

func hashSource(on *kongv1beta1.HashOn) string {
	switch {
	case on.Header != "":
		return "header"
	case on.Cookie != "":
		return "cookie"
	case on.QueryArg != "":
		return "query_arg"
	case on.URICapture != "":
		return "uri_capture"
	default:
		return on.Input
	}
}

// balancing says the same in the routing model's words.
func (u *kongUpstream) balancing(a *annotations) *routing.Balancing {
	b := &routing.Balancing{Health: u.health()}
	switch u.Algorithm {
	case "least-connections":
		b.Algorithm = routing.LeastConnections
	case "latency":
		b.Algorithm = routing.LowestLatency
	case "sticky-sessions":
		if u.StickyCookie != "" {
			b.Affinity = &routing.Affinity{Cookie: u.StickyCookie, Path: cmp.Or(u.StickyCookiePath, "/"), Persistent: true}
		}
	default:
		// Kong hashes whenever it is told what on, unless another algorithm is named.
		u.addHash(a, b, u.HashOn, u.HashOnHeader, u.HashOnQueryArg, u.HashOnURICapture)
		if b.Algorithm == routing.ConsistentHash && b.HashCookie == "" {
			u.addHash(a, b, u.HashFallback, u.HashFallbackHeader, u.HashFallbackQueryArg, u.HashFallbackURICapture)
		}
	}
	if b.Algorithm == routing.RoundRobin && b.Affinity == nil && b.Health == nil {
		return nil
	}
	return b
}

func (u *kongUpstream) addHash(a *annotations, b *routing.Balancing, source, header, queryArg, capture string) {
	var part routing.TemplatePart
	switch {
	case source == "" || source == "none":
		return
	case source == "cookie" && u.HashOnCookie != "":
		b.Algorithm = routing.ConsistentHash
		b.HashCookie = u.HashOnCookie
		b.HashCookiePath = u.HashOnCookiePath
		return
	case source == "ip":
		part.Variable = routing.VarClientAddress
	case source == "consumer":
		part.Variable = routing.VarConsumer
	case source == "path":
		part.Variable = routing.VarPath
	case source == "header" && header != "":
		part = routing.TemplatePart{Variable: routing.VarHeader, Text: header}
	case source == "query_arg" && queryArg != "":
		part = routing.TemplatePart{Variable: routing.VarQueryParam, Text: queryArg}
	case source == "uri_capture" && capture != "":
		part = routing.TemplatePart{Variable: routing.VarCapture, Text: capture}
	default:
		a.findings.Add(report.Warnf(ReasonSettingIgnored, a.field("override"), "the upstream hashes on %q, which is unknown or lacks its name", source).
			Fix("use ip, consumer or path, or else header, cookie, query_arg or uri_capture with the field that names it"))
		return
	}
	b.Algorithm, b.HashOn = routing.ConsistentHash, append(b.HashOn, routing.Template{part})
}

// Kong's default statuses.
var (
	activeStatuses  = routing.HealthThresholds{HealthyStatuses: []int{200, 302}, UnhealthyStatuses: []int{404, 429, 500, 501, 502, 503, 504, 505}}
	passiveStatuses = routing.HealthThresholds{
		HealthyStatuses:   []int{200, 201, 202, 203, 204, 205, 206, 207, 208, 226, 300, 301, 302, 303, 304, 305, 306, 307, 308},
		UnhealthyStatuses: []int{429, 500, 503},
	}
)

func (u *kongUpstream) health() *routing.HealthChecks {
	checks := u.Healthchecks
	if checks == nil {
		return nil
	}
	health := &routing.HealthChecks{MinHealthyPercent: ptr.Deref(checks.Threshold, 0)}
	if checks.Passive != nil {
		health.Passive = new(thresholds(checks.Passive, passiveStatuses))
	}
	active := checks.Active
	if active == nil {
		return health
	}
	health.Active = &routing.ActiveCheck{
		Type: cmp.Or(active.Type, "http"), Path: cmp.Or(active.HTTPPath, "/"), Headers: active.Headers,
		SNI: active.HTTPSSNI, Verify: ptr.Deref(active.HTTPSVerifyCertificate, true),
		Timeout: cmp.Or(seconds(active.Timeout), time.Second), Concurrency: int(min(ptr.Deref(active.Concurrency, 10), maxCount)),
		HealthyInterval:   seconds(ptr.Deref(active.Healthy, kongv1.Healthy{}).Interval),
		UnhealthyInterval: seconds(ptr.Deref(active.Unhealthy, kongv1.Unhealthy{}).Interval),
		Thresholds:        thresholds(&active.PassiveCheck, activeStatuses),
	}
	if health.Active.Type != "http" && health.Active.Type != "https" {
		health.Active.Type = "tcp"
	}
	return health
}

func thresholds(check *kongv1.PassiveCheck, t routing.HealthThresholds) routing.HealthThresholds {
	if healthy := check.Healthy; healthy != nil {
		t.Successes = count(healthy.Successes)
		if len(healthy.HTTPStatuses) > 0 {
			t.HealthyStatuses = healthy.HTTPStatuses
		}
	}
	if unhealthy := check.Unhealthy; unhealthy != nil {
		t.HTTPFailures = count(unhealthy.HTTPFailures)
		t.TCPFailures = count(unhealthy.TCPFailures)
		t.Timeouts = count(unhealthy.Timeouts)
		if len(unhealthy.HTTPStatuses) > 0 {
			t.UnhealthyStatuses = unhealthy.HTTPStatuses
		}
	}
	if check.Type == "tcp" {
		t.HTTPFailures = 0
	}
	return t
}

// maxCount is Kong's bound on times, and keeps them from overflowing.
const maxCount = 65535

func count(value *kongv1.Count) int { return int(min(max(ptr.Deref(value, 0), 0), maxCount)) }

func seconds(value *kongv1.Count) time.Duration { return time.Duration(count(value)) * time.Second }
