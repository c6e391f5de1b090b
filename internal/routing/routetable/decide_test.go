package routetable_test

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (noPlane) Outcome(*report.Object, *routing.Config, uint64) (bool, []report.Finding) {
	return true, nil
}

// written is an object with its translation. Its name is all that the cases know it by.
type written struct {
	name string
	// namespace is "" for all but the cases about tenants.
	namespace string
	config    routing.Config
}

func prefix(path string) routing.Match {
	return routing.Match{Path: routing.PathMatch{Type: routing.PathPrefix, Value: path}}
}

func exact(path string) routing.Match {
	return routing.Match{Path: routing.PathMatch{Type: routing.PathExact, Value: path}}
}

func textPrefix(path string) routing.Match {
	return routing.Match{Path: routing.PathMatch{Type: routing.PathStringPrefix, Value: path}}
}

// serving is an object with one route, to a Service of its own name.
func serving(name string, route routing.Route) written {
	route.Backends = []routing.Backend{{Service: routing.ServicePort{Name: name}, Weight: 1}}
	if route.Policy == nil {
		route.Policy = &routing.Policy{}
	}
	return written{name: name, config: routing.Config{Routes: []routing.Route{route}}}
}

func onHost(name, host string) written {
	return serving(name, routing.Route{Host: host, Match: prefix("/")})
}

func onPath(name string, match routing.Match) written {
	return serving(name, routing.Route{Host: "a.test", Match: match})
}

func (w written) in(namespace string) written {
	w.namespace = namespace
	return w
}

func (w written) with(policy routing.HostPolicy) written {
	w.config.Hosts = append(w.config.Hosts, policy)
	return w
}

func (w written) id() report.ID { return report.ID{Namespace: w.namespace, Name: w.name} }

type decisionCase struct {
	name string
	// objects are oldest first.
	objects []written
	// answers has, for each URL, the object that serves it, or what happens in its place.
	answers map[string]string
	// findings has the reasons that each object is given.
	findings map[string][]string
}

func decisionCases(t *testing.T) []decisionCase {
	expression, err := routing.NginxRegex("/v[0-9]+")
	require.NoError(t, err)
	withQuery := prefix("/")
	withQuery.Query = []routing.ValueMatch{{Name: "v", Values: []string{"2"}}}
	onlyGet := prefix("/get")
	onlyGet.Methods = []string{http.MethodGet}
	onlyPost := prefix("/post")
	onlyPost.Methods = []string{http.MethodPost}
	anyDepth := prefix("/")
	anyDepth.DeepWildcard = true
	withAuthority := func(name, path, authority string) written {
		route := routing.Route{Host: "a.test", Match: prefix(path), Policy: &routing.Policy{HostGuard: authority}}
		return serving(name, route).with(routing.HostPolicy{Host: "a.test", ClientAuth: &routing.ClientAuth{ID: authority}})
	}
	return []decisionCase{
		{
			name:    "the longest path wins, and an exact one before it",
			objects: []written{onPath("root", prefix("/")), onPath("api", prefix("/api")), onPath("index", exact("/api")), onPath("text", textPrefix("/doc"))},
			answers: map[string]string{"a.test/api": "index", "a.test/api/": "api", "a.test/apix": "root", "a.test/API": "root", "a.test/docs": "text"},
		},
		{
			name:    "more conditions win on one path",
			objects: []written{onPath("any", prefix("/")), onPath("query", withQuery), onPath("unconditional", prefix("/get")), onPath("get", onlyGet), onPath("post", onlyPost)},
			answers: map[string]string{"a.test/?v=2": "query", "a.test/?v=1": "any", "a.test/get": "get", "a.test/post": "any"},
		},
		{
			name:    "a rank comes before the path's length",
			objects: []written{onPath("long", prefix("/api")), serving("ranked", routing.Route{Host: "a.test", Match: prefix("/"), Rank: 1})},
			answers: map[string]string{"a.test/api": "ranked"},
		},
		{
			name: "the narrowest host wins",
			objects: []written{
				onHost("all", ""), onHost("wildcard", "*.a.test"), onHost("own", "x.a.test"),
				serving("deep", routing.Route{Host: "*.b.test", Match: anyDepth}),
			},
			answers: map[string]string{"x.a.test": "own", "y.a.test": "wildcard", "z.y.a.test": "all", "a.test": "all", "z.y.b.test": "deep"},
		},
		{
			name:    "a fallback takes what its host's rules leave",
			objects: []written{serving("fallback", routing.Route{Host: "a.test", Match: prefix("/"), Fallback: true}), onPath("api", prefix("/api"))},
			answers: map[string]string{"a.test/api": "api", "a.test/other": "fallback", "b.test": "no route"},
		},
		{
			name:     "the older object keeps a path",
			objects:  []written{onPath("older", prefix("/")), onPath("newer", prefix("/"))},
			answers:  map[string]string{"a.test": "older"},
			findings: map[string][]string{"newer": {routetable.ReasonRouteConflict}},
		},
		{
			name:    "a closed route keeps its claim",
			objects: []written{onPath("root", prefix("/")), serving("billing", routing.Route{Host: "a.test", Match: prefix("/billing"), Closed: "why"})},
			answers: map[string]string{"a.test/billing": "closed", "a.test": "root"},
		},
		{
			name:    "a closed host closes every object's routes",
			objects: []written{onPath("root", prefix("/")), onPath("api", prefix("/api")).with(routing.HostPolicy{Host: "a.test", Closed: "why"}), onHost("other", "b.test")},
			answers: map[string]string{"a.test": "closed", "a.test/api": "closed", "b.test": "other"},
		},
		{
			name:     "another namespace adds nothing to a host",
			objects:  []written{onPath("owner", prefix("/app")).in("shop"), onPath("intruder", prefix("/app/x")).in("other"), onHost("all", "").in("other")},
			answers:  map[string]string{"a.test/app/x": "owner", "a.test": "no route", "b.test": "all"},
			findings: map[string][]string{"intruder": {routetable.ReasonHostTaken}},
		},
		{
			name:    "a trusted namespace does",
			objects: []written{onPath("owner", prefix("/")).in("shop"), onPath("status", prefix("/status")).in("ops")},
			answers: map[string]string{"a.test/status": "status", "a.test": "owner"},
		},
		{
			name: "an alias yields to a real host",
			objects: []written{
				onHost("main", "a.test").with(routing.HostPolicy{Host: "a.test", Aliases: []string{"b.test", "c.test"}, RedirectFrom: "www.a.test", RedirectStatus: 308}),
				onHost("real", "c.test"),
			},
			answers: map[string]string{"b.test": "main", "c.test": "real", "www.a.test": "308 to a.test"},
		},
		{
			name: "a canary is never served alone",
			objects: []written{
				onPath("main", prefix("/app")),
				serving("canary", routing.Route{Host: "a.test", Match: prefix("/app"), Canary: &routing.Canary{}}),
				serving("orphan", routing.Route{Host: "a.test", Match: prefix("/new"), Canary: &routing.Canary{}}),
			},
			answers:  map[string]string{"a.test/app": "main or canary", "a.test/new": "no route"},
			findings: map[string][]string{"orphan": {routetable.ReasonCanaryWithoutMain}},
		},
		{
			name:     "routes that count on other client certificates than the host's are closed",
			objects:  []written{withAuthority("older", "/", "staff"), withAuthority("newer", "/admin", "admins")},
			answers:  map[string]string{"a.test": "older", "a.test/admin": "closed"},
			findings: map[string][]string{"newer": {routetable.ReasonHostConflict}},
		},
		{
			name: "one expression makes all of ingress-nginx's paths of a host expressions",
			objects: []written{
				serving("ping", routing.Route{Host: "a.test", Match: exact("/ping"), Nginx: &routing.NginxLocation{Path: "/ping", Exact: true}}),
				serving("versions", routing.Route{Host: "a.test", Match: routing.Match{Path: expression}, Nginx: &routing.NginxLocation{Path: "/v[0-9]+", Regex: true}}),
				onPath("standard", exact("/own")),
			},
			answers: map[string]string{"a.test/PINGpong": "ping", "a.test/v2/x": "versions", "a.test/owner": "no route"},
		},
	}
}

func (r *replica) answer(t *testing.T, target string) string {
	parsed, err := url.Parse("http://" + target)
	require.NoError(t, err)
	request := &routing.Request{Host: parsed.Host, Path: cmp.Or(parsed.Path, "/"), RawQuery: parsed.RawQuery, Method: http.MethodGet}
	decision := r.table.Decide(request)
	switch {
	case decision.Redirect != 0:
		return fmt.Sprintf("%d to %s", decision.Redirect, decision.Host)
	case decision.Entry == nil:
		return "no route"
	case decision.Closed != "" || decision.Entry.Spec.Closed != "":
		return "closed"
	case decision.Entry.Canary != nil:
		return decision.Entry.Owner.Name + " or " + decision.Entry.Canary.Owner.Name
	default:
		return decision.Entry.Owner.Name
	}
}

func (r *replica) assertDecides(t *testing.T, tc decisionCase) {
	for target, want := range tc.answers {
		assert.Equal(t, want, r.answer(t, target), target)
	}
	for _, o := range tc.objects {
		_, findings := r.Outcome(o.id())
		var reasons []string
		for _, finding := range findings {
			reasons = append(reasons, finding.Reason)
		}
		assert.Equal(t, tc.findings[o.name], reasons, o.name)
	}
}

func TestDecisionsDoNotDependOnTheOrderOfArrival(t *testing.T) {
	for _, tc := range decisionCases(t) {
		t.Run(tc.name, func(t *testing.T) {
			for _, inOrder := range []iter.Seq2[int, written]{slices.All(tc.objects), slices.Backward(tc.objects)} {
				r := start(nil, nil)
				for age, o := range inOrder {
					r.Put(&report.Object{ID: o.id(), Created: time.Unix(int64(age), 0)}, &o.config)
				}
				r.Commit()
				r.assertDecides(t, tc)

				for _, o := range tc.objects {
					r.Remove(o.id())
				}
				r.Commit()
				for target := range tc.answers {
					assert.Equal(t, "no route", r.answer(t, target), "after every object has gone: %s", target)
				}
			}
		})
	}
}
