package kong_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/kongnode"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomRoute(t *testing.T, random *rand.Rand, service string, withRoots bool) routing.Route {
	r := route(pick(random, "", "a.test", "b.test", "*.test", "*.a.test"), pick(random, "/", "/a", "/a/", "/a.b", "/a/b", "/ab", "/a/b/c"), service)
	r.Match.Path.Type = pick(random, routing.PathPrefix, routing.PathPrefix, routing.PathExact, routing.PathStringPrefix)
	if withRoots && r.Host != "" && r.Host[0] != '*' {
		r.Fallback, r.Implicit, r.Match.Path, r.Backends[0].FailStatus = true, true, routing.PathMatch{Value: "/"}, http.StatusNotFound
		return r
	}
	switch random.IntN(8) {
	case 0:
		r.Fallback, r.Match.Path = true, routing.PathMatch{Value: "/"}
	case 1:
		var err error
		r.Match.Path, err = routing.RegexPath(pick(random, "/a/.+", "/ab|/b", "/A"), routing.RegexOptions{IgnoreCase: random.IntN(2) == 0, Ungrouped: random.IntN(2) == 0, Whole: random.IntN(2) == 0})
		require.NoError(t, err)
	case 2:
		r.Closed = "broken"
	}
	return r
}

func TestKongChoosesTheRouteThatTheTableDoes(t *testing.T) {
	for seed := range uint64(300) {
		random, r := rand.New(rand.NewPCG(seed, 1)), offline(t)
		for i := range 1 + random.IntN(8) {
			name := fmt.Sprint("s", i)
			r.putRoutes(name, randomRoute(t, random, name, seed%3 == 0), randomRoute(t, random, name, false))
		}
		config := r.config()
		text, err := r.plane.Document()
		require.NoError(t, err)
		for _, host := range []string{"a.test", "b.test", "c.test", "x.a.test", "other"} {
			for _, path := range []string{"/", "/a", "/A", "/a/", "/a.b", "/axb", "/a/b", "/a/bc", "/ab", "/a/b/c/d", "/b", "/x/b"} {
				want := ""
				if entry := r.table.Route(&routing.Request{Host: host, Path: path, Method: http.MethodGet}); entry != nil && !entry.Spec.Implicit {
					if want = "shop." + entry.Owner.Name + ".80"; entry.Spec.Closed != "" {
						want = closed
					}
				}
				got := serviceAt(config, host, path)
				if got == "signalbox.unmatched" {
					got = ""
				}
				if routes := config.Match(http.MethodGet, host, path, nil); host == "x.a.test" && len(routes) > 0 && slices.Contains(kongnode.Texts(routes[0], "hosts"), "*.test") {
					continue // TestWildcardCoversOneLabel has this case.
				}
				require.Equal(t, want, got, "seed %d: %s%s in %s", seed, host, path, text)
			}
		}
	}
}

func TestEqualTablesGiveEqualDocuments(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	routes := make([]routing.Route, 60)
	for i := range routes {
		routes[i] = randomRoute(t, random, fmt.Sprint("s", i%5), false)
		routes[i].Policy.Timeouts.Read = time.Duration(i%3) * time.Second
	}
	var documents []string
	for range 3 {
		r := offline(t)
		for _, i := range random.Perm(len(routes)) {
			r.putRoutes(fmt.Sprint("i", i), routes[i])
		}
		r.config()
		text, err := r.plane.Document()
		require.NoError(t, err)
		documents = append(documents, string(text))
	}
	assert.Len(t, slices.Compact(documents), 1)
}

func pluginsOf(config kongnode.Config, field string, parent kongnode.Entity) string {
	found := map[string]any{}
	for _, p := range config.Children("plugins", field, parent) {
		found[kongnode.Text(p, "name")] = p["config"]
	}
	text, _ := json.Marshal(found)
	return string(text)
}

func TestWildcardCoversOneLabel(t *testing.T) {
	r, deep := offline(t), route("*.deep.test", "/", "web")
	deep.Match.DeepWildcard = true
	r.putRoutes("web", route("*.shop.example", "/", "web"), deep)
	config := r.config()
	assert.Regexp(t, `pre-function.*u003e 2 then return kong.response.exit\(404`, pluginsOf(config, "route", config.Match("GET", "a.b.shop.example", "/", nil)[0]))
	assert.Equal(t, "{}", pluginsOf(config, "route", config.Match("GET", "a.b.deep.test", "/", nil)[0]))
}

func TestFiltersBecomeFieldsAndPlugins(t *testing.T) {
	r := offline(t)
	r.putRoutes("web", route("a.test", "/api", "web",
		&filterspec.RequireHTTPS{Status: http.StatusPermanentRedirect},
		&filterspec.AddressList{Deny: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}},
		&filterspec.AddressList{Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
		&filterspec.BodyLimit{Bytes: 1024},
		&filterspec.Rewrite{Host: routing.Text("inner.test"), Path: &filterspec.PathChange{Prefix: new("/v2")}},
		&filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}}}},
		&filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{Remove: []string{"B"}, Add: []filterspec.Header{{Name: "C", Value: "3"}}}},
		&filterspec.ResponseHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "D", Value: "outer"}}}},
		&filterspec.ResponseHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "D", Value: "inner"}}}},
	))
	config := r.config()
	got := config["routes"][0]
	assert.Subset(t, got, kongnode.Entity{"protocols": []any{"https"}, "https_redirect_status_code": 308.0, "strip_path": true, "preserve_host": false})
	assert.Equal(t, "/v2", config["services"][0]["path"])
	assert.Equal(t, "inner.test", config["upstreams"][0]["host_header"])
	assert.JSONEq(t, `{
		"ip-restriction": {"allow": ["10.0.0.0/8"], "deny": ["10.1.0.0/16"]},
		"request-size-limiting": {"allowed_payload_size": 1024, "size_unit": "bytes"},
		"request-transformer": {"remove": {"headers": ["B"]}, "replace": {"headers": ["A:1"]}, "add": {"headers": ["A:1"]}, "append": {"headers": ["C:3"]}},
		"response-transformer": {"replace": {"headers": ["D:outer"]}, "add": {"headers": ["D:outer"]}}
	}`, pluginsOf(config, "route", got))
}

func TestRewrittenPathStaysText(t *testing.T) {
	r := offline(t)
	r.putRoutes("web", route("a.test", "/", "web", &filterspec.Rewrite{Path: &filterspec.PathChange{Full: routing.Template{
		{Text: "/v/"}, {Text: "$"}, {Text: "(x)/"}, {Variable: routing.VarCapture, Text: "1"},
	}}}))
	config := r.config()
	assert.JSONEq(t, `{"request-transformer": {"replace": {"uri": "/v/$%28x)/$(uri_captures[1])"}}}`, pluginsOf(config, "route", config["routes"][0]))
}

func TestWhatKongCannotExpressIsClosed(t *testing.T) {
	with := func(filter routing.Filter) func(*routing.Route) {
		return func(r *routing.Route) { r.Policy.Filters = append(r.Policy.Filters, filter) }
	}
	for words, change := range map[string]func(*routing.Route){
		"basic-auth":          with(&filterspec.BasicAuth{}),
		"external-auth":       with(&filterspec.ExternalAuth{}),
		"rate-limit":          with(&filterspec.RateLimit{}),
		"built from the":      with(&filterspec.Redirect{Status: 302, Scheme: "https"}),
		"holds $(":            with(&filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "A", Value: "$(headers.b)"}}}}),
		"client certificates": func(r *routing.Route) { r.Policy.HostGuard = "ca" },
		"total time":          func(r *routing.Route) { r.Policy.Timeouts.Request = time.Second },
		"loopback":            func(r *routing.Route) { r.Backends[0].Address = "localhost:8444" },
		"affinity":            func(r *routing.Route) { r.Backends[0].Balancing = &routing.Balancing{Affinity: &routing.Affinity{}} },
		"against a name":      func(r *routing.Route) { r.Backends[0].TLS = &routing.BackendTLS{Verify: true, ServerName: "b.test"} },
		"backends differ": func(r *routing.Route) {
			r.Backends = append(r.Backends, routing.Backend{Service: port("other"), Weight: 1, Filters: []routing.Filter{&filterspec.RequestHeaders{}}})
		},
		"second of its type": func(r *routing.Route) {
			r.Policy.Plugins = []routing.Plugin{plugin("a", "key-auth", "{}"), plugin("b", "key-auth", "{}")}
		},
		"would not run that beside": func(r *routing.Route) {
			with(&filterspec.BodyLimit{Bytes: 1})(r)
			r.Backends[0].Plugins = []routing.Plugin{plugin("a", "request-size-limiting", "{}")}
		},
		"does not apply to this protocol": func(r *routing.Route) {
			r.Policy.Plugins = []routing.Plugin{{Name: "ip-restriction", Protocols: []string{"tcp"}}}
		},
	} {
		t.Run(words, func(t *testing.T) {
			r, narrow := offline(t), route("a.test", "/admin", "admin")
			change(&narrow)
			r.putRoutes("narrow", narrow)
			r.putRoutes("wide", route("a.test", "/", "web"))
			_, findings := r.outcomeOf("narrow")
			assert.Contains(t, findings, words)
			config := r.config()
			assert.Equal(t, closed, serviceAt(config, "a.test", "/admin/x"))
			assert.Equal(t, "shop.web.80", serviceAt(config, "a.test", "/other"))
			assert.Contains(t, pluginsOf(config, "service", config.Named("services", closed)), `"status_code":503`)
			assert.Empty(t, config.Children("targets", "upstream", config.Named("upstreams", kongnode.Text(config.Named("services", closed), "host"))))
		})
	}
}

func TestOtherScopesStayOffKong(t *testing.T) {
	r, private, canary := offline(t), route("private.test", "/", "private"), route("a.test", "/", "canary")
	private.Scope, canary.Canary = routing.ClusterLocal, &routing.Canary{Weight: 1}
	r.putRoutes("main", route("a.test", "/", "web"))
	r.putRoutes("side", private, canary)
	r.put("gateway", &routing.Config{Listeners: []routing.Listener{{Port: 8080, Scope: "gateway"}}})

	config := r.config()
	assert.Empty(t, serviceAt(config, "private.test", "/"))
	assert.Equal(t, "shop.web.80", serviceAt(config, "a.test", "/"))
	_, findings := r.outcomeOf("side")
	assert.Regexp(t, `(?s)cluster-local.*canary`, findings)
	served, findings := r.outcomeOf("gateway")
	assert.False(t, served)
	assert.Contains(t, findings, "listener")
}

func TestHostThatNeedsClientCertificatesIsClosedForEveryone(t *testing.T) {
	r := offline(t)
	r.put("policy", &routing.Config{Hosts: []routing.HostPolicy{{Host: "a.test", ClientAuth: &routing.ClientAuth{}}}})
	r.putRoutes("web", route("a.test", "/web", "web"), route("", "/", "web"))
	assert.Equal(t, closed, serviceAt(r.config(), "a.test", "/web"))
	assert.Equal(t, closed, serviceAt(r.config(), "a.test", "/other"))
	assert.Equal(t, "shop.web.80", serviceAt(r.config(), "b.test", "/web"))
}

func TestSplitIsOneWeightedUpstream(t *testing.T) {
	r, split := offline(t), route("a.test", "/", "old")
	split.Backends = []routing.Backend{{Service: port("old"), Weight: 80}, {Service: port("new"), Weight: 20}, {Service: port("idle")}}
	r.put("web", &routing.Config{Routes: []routing.Route{split}, Endpoints: []routing.Endpoints{
		{Service: port("old"), Addresses: []string{"10.0.0.1:80", "10.0.0.2:80"}},
		{Service: port("new"), Addresses: []string{"10.0.0.3:80"}, Starting: []string{"10.0.0.4:80"}},
		{Service: port("idle"), Addresses: []string{"10.0.0.5:80"}},
	}})
	weights := map[any]any{}
	for _, target := range r.config()["targets"] {
		weights[target["target"]] = target["weight"]
	}
	assert.Equal(t, map[any]any{"10.0.0.1:80": 1000.0, "10.0.0.2:80": 1000.0, "10.0.0.3:80": 500.0}, weights)
}

func TestPluginsOfConsumersAndRoutesPair(t *testing.T) {
	r := offline(t)
	gold, usual, own := plugin("gold", "rate-limiting", `{"minute":100}`), plugin("usual", "rate-limiting", `{"minute":1}`), plugin("own", "correlation-id", "{}")
	r.putRoutes("web", guarded(route("a.test", "/", "web"), gold, usual))
	r.put("one", consumer("one", "k1", gold, own))
	r.put("two", consumer("two", "k2", routing.Plugin{Ref: "shop/missing", Broken: "missing"}))
	config := r.config()
	var got []string
	for _, p := range config["plugins"] {
		got = append(got, fmt.Sprint(p["name"], p["config"], p["route"] != nil, config.Parent(p, "consumer")["username"]))
	}
	assert.ElementsMatch(t, []string{
		"rate-limitingmap[minute:100] trueone", "rate-limitingmap[minute:1] true <nil>", "correlation-idmap[] falseone",
		"request-terminationmap[message:Service unavailable status_code:503] falsetwo",
	}, got)
}

func TestCollidingKeysReachKongForNeither(t *testing.T) {
	r := offline(t)
	r.put("one", consumer("one", "same"))
	r.put("two", consumer("two", "same"))
	r.put("three", consumer("three", "own"))
	config := r.config()
	require.Len(t, config["keyauth_credentials"], 1)
	assert.Equal(t, "three", config.Parent(config["keyauth_credentials"][0], "consumer")["username"])
}

func TestDenyListsRefuseAConsumerThatMayLackAGroup(t *testing.T) {
	r := offline(t)
	r.putRoutes("web", guarded(route("a.test", "/", "web"), plugin("deny", "acl", `{"deny":["banned"]}`)),
		guarded(route("b.test", "/", "web"), plugin("allow", "acl", `{"allow":["staff"]}`)))
	lists := func() (got []string) {
		for _, p := range r.config()["plugins"] {
			got = append(got, fmt.Sprint(p["config"]))
		}
		return got
	}
	r.put("one", consumer("one", "k1"))
	assert.ElementsMatch(t, []string{"map[deny:[banned]]", "map[allow:[staff]]"}, lists())

	doubtful := consumer("two", "k2")
	doubtful.Consumer.MayLackGroups = true
	r.put("two", doubtful)
	assert.ElementsMatch(t, []string{"map[deny:[banned signalbox.dev/unknown-group]]", "map[allow:[staff]]"}, lists())
	config := r.config()
	require.Len(t, config["acls"], 1)
	assert.Equal(t, []any{"signalbox.dev/unknown-group", "two"}, []any{config["acls"][0]["group"], config.Parent(config["acls"][0], "consumer")["username"]})
}

func TestCertificates(t *testing.T) {
	r, ca := offline(t), certs.NewCA("ca")
	pairOf := func(name string) *routing.KeyPair {
		issued := ca.Issue(name)
		return &routing.KeyPair{Digest: name, CertPEM: issued.CertPEM, KeyPEM: issued.KeyPEM}
	}
	shared, secure := pairOf("a.test"), route("a.test", "/", "web", &filterspec.RequireHTTPS{IfCertificate: true})
	secure.Backends[0].Kong = &routing.KongService{Name: "web", Upstream: "web.svc", OwnTLS: true}
	secure.Backends[0].TLS = &routing.BackendTLS{Verify: true, Client: pairOf("client"), Roots: &routing.Authorities{PEM: slices.Concat(ca.CertPEM, certs.NewCA("other").CertPEM)}}
	r.put("web", &routing.Config{
		Routes:       []routing.Route{secure, route("plain.test", "/", "web", &filterspec.RequireHTTPS{IfCertificate: true})},
		Certificates: []routing.Certificate{{Host: "a.test", KeyPair: shared}, {KeyPair: shared}, {Host: "b.test"}},
	})
	config := r.config()
	assert.Len(t, config["certificates"], 2)
	assert.Len(t, config["ca_certificates"], 2)
	assert.Equal(t, config.Named("snis", "*")["certificate"], config.Named("snis", "a.test")["certificate"])
	assert.Subset(t, config.Named("services", "web"), kongnode.Entity{"protocol": "https", "tls_verify": true})
	assert.Equal(t, []any{"https"}, config.Match("GET", "a.test", "/", nil)[0]["protocols"])
	assert.Equal(t, []any{"http", "https"}, config.Match("GET", "plain.test", "/", nil)[0]["protocols"])
}
