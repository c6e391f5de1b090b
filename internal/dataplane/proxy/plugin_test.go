package proxy_test

import (
	"encoding/json"
	"strconv"
	"testing"

	kongplugin "github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// named is a plugin whose Ref is its type.
func named(name, config string) routing.Plugin { return namedAs(name, name, config) }

func namedAs(ref, name, config string) routing.Plugin {
	return translated(routing.Plugin{Name: name, Ref: "ns/" + ref, Field: "plugins", Config: json.RawMessage(config)}, kongplugin.Vault{})
}

// translated does for a plugin what the kong suite would.
func translated(p routing.Plugin, vault kongplugin.Vault) routing.Plugin {
	p.Step = kongplugin.Translate(&p, vault)
	return p
}

func kongPolicy(plugins ...routing.Plugin) routing.Policy {
	return routing.Policy{Dialect: routing.Kong, Plugins: plugins}
}

func (r *rig) plugged(plugins ...routing.Plugin) {
	r.t.Helper()
	r.serve(route(kongPolicy(plugins...), r.echoService("app")))
}

// consumer has the API key name+"-key", and the password name+"-password".
func consumer(name string, plugins ...routing.Plugin) *routing.Config {
	return &routing.Config{Consumer: &routing.Consumer{ID: name + "-id", Username: name, Plugins: plugins, Credentials: []routing.Credential{
		{Type: routing.KeyAuthCredential, ID: name + "-key-id", Key: name + "-key"},
		{Type: routing.BasicAuthCredential, Key: name, Secret: name + "-password"},
	}}}
}

func (r reply) message() string {
	r.t.Helper()
	var body map[string]string
	require.NoError(r.t, json.Unmarshal([]byte(r.Body), &body), r.Body)
	return strconv.Itoa(r.Status) + " " + body["message"]
}

func tagger(ref string) routing.Plugin {
	return namedAs(ref, "request-transformer", `{"append":{"headers":["X-From:`+ref+`"]}}`)
}

func TestPluginPrecedence(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	from := func(name string) []string { return r.get("/", "Apikey: "+name+"-key").seen().Header["X-From"] }
	set := func(onRoute, onService, onAda []routing.Plugin) {
		backend.Plugins = onService
		r.serve(route(kongPolicy(append(onRoute, named("key-auth", ""))...), backend))
		require.Empty(t, r.put("ada", consumer("ada", onAda...)))
	}
	list := func(refs ...string) (plugins []routing.Plugin) {
		for _, ref := range refs {
			plugins = append(plugins, tagger(ref))
		}
		return plugins
	}
	global := tagger("global")
	r.put("global", &routing.Config{GlobalPlugin: &global})
	r.put("bob", consumer("bob"))
	for _, c := range []struct {
		route, service, ada []routing.Plugin
		forAda, forBob      string
	}{
		{nil, nil, nil, "global", "global"},
		{nil, list("service"), nil, "service", "service"},
		{list("route"), list("service"), nil, "route", "route"},
		{list("route"), list("service"), list("own"), "own", "route"},
		{list("route"), list("pair"), list("own", "pair"), "pair", "route"},
		{list("near"), list("far"), list("far", "near"), "near", "global"},
		{list("route", "pair"), nil, list("pair"), "pair", "route"},
	} {
		set(c.route, c.service, c.ada)
		assert.Equal(t, [][]string{{c.forAda}, {c.forBob}}, [][]string{from("ada"), from("bob")})
	}

	set(nil, nil, list("pair"))
	elsewhere := route(kongPolicy(tagger("pair")), backend)
	elsewhere.Host = "other.test"
	r.put("other", &routing.Config{Routes: []routing.Route{elsewhere}})
	assert.Equal(t, []string{"global"}, from("ada"), "a paired plugin stays on its route")
}

func TestAConsumerCannotTakeAuthenticationOffARoute(t *testing.T) {
	r := newRig(t)
	r.plugged(named("key-auth", ""))
	findings := r.put("ada", consumer("ada", named("key-auth", "")))
	require.Len(t, findings, 1)
	assert.Equal(t, report.Warning, findings[0].Severity)
	assert.Equal(t, 401, r.get("/").Status)
	assert.Equal(t, 200, r.get("/", "Apikey: ada-key").Status)
}

func TestBadPluginsCloseTheirRoutes(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	onTCP := named("key-auth", "")
	onTCP.Protocols = []string{"tcp"}
	for want, plugins := range map[string][]routing.Plugin{
		"is not one that the built-in proxy has":    {named("oauth2", "{}")},
		"cannot be read: it does not exist":         {{Ref: "ns/gone", Broken: "it does not exist"}},
		"config.key_name is an unknown field":       {named("key-auth", `{"key_name":"hunter2"}`)},
		"config.add.header is an unknown field":     {named("request-transformer", `{"add":{"header":["a:hunter2"]}}`)},
		"config must be an object":                  {named("cors", `"hunter2"`)},
		"config.allow[1] must be an IP address":     {named("ip-restriction", `{"allow":["10.0.0.0/8","hunter2"]}`)},
		"config.redis.host must be":                 {named("rate-limiting", `{"minute":1,"policy":"redis","redis":{"password":"hunter2"}}`)},
		"config.hour cannot allow fewer":            {named("rate-limiting", `{"minute":5,"hour":4}`)},
		"config.minute must be a number":            {named("rate-limiting", `{"minute":"hunter2"}`)},
		"config.allow or config.deny":               {named("acl", `{"allow":["a"],"deny":["hunter2"]}`)},
		"config.claims_to_verify must hold exp":     {named("jwt", `{"maximum_expiration":60}`)},
		"config.add.headers[0] has a template":      {named("request-transformer", `{"add":{"headers":["a:$(hunter2())"]}}`)},
		"config.add.headers[0] must be name:value":  {named("response-transformer", `{"add":{"headers":["Content-Length:1"]}}`)},
		"config.status_code must be a whole number": {named("request-termination", `{"status_code":99}`)},
		"config.origins[0] must be an origin":       {named("cors", `{"origins":["hunter2)|(x"]}`)},
		"config.size_unit must be one of":           {named("request-size-limiting", `{"size_unit":"hunter2"}`)},
		"does not apply to this protocol":           {onTCP},
		"is the second of its type":                 {named("key-auth", ""), namedAs("more", "key-auth", "")},
	} {
		findings := r.put("app", &routing.Config{Routes: []routing.Route{route(kongPolicy(plugins...), backend)}})
		require.Len(t, findings, 1, want)
		assert.True(t, findings.Refused(), want)
		assert.Contains(t, findings[0].Message, want)
		assert.NotContains(t, findings[0].String(), "hunter2")
		assert.Equal(t, 503, r.get("/").Status, want)
		assert.Contains(t, r.entry().Program.Closed(), want)
	}

	findings := r.put("app", &routing.Config{Routes: []routing.Route{route(kongPolicy(named("http-log", `{"x":1}`)), backend)}})
	require.Len(t, findings, 1)
	assert.Equal(t, report.Warning, findings[0].Severity)
	assert.Equal(t, 200, r.get("/").Status)
}

func (r *rig) entry() *routetable.RouteEntry[*proxy.Program] {
	return r.table.Route(&routing.Request{Host: appHost, Path: "/"})
}

func TestABadPluginClosesOnlyWhatItAppliesTo(t *testing.T) {
	r := newRig(t)
	broken := namedAs("broken", "rate-limiting", "{}")
	answers := func() []int { return []int{r.get("/", "Apikey: ada-key").Status, r.get("/", "Apikey: bob-key").Status} }
	r.put("bob", consumer("bob"))
	r.plugged(named("key-auth", ""))
	for _, own := range []routing.Plugin{broken, {Ref: "ns/gone", Broken: "it does not exist"}} {
		findings := r.put("ada", consumer("ada", own))
		assert.True(t, findings.Refused())
		assert.Equal(t, []int{503, 200}, answers())
	}

	r.put("ada", consumer("ada", broken))
	r.put("app", &routing.Config{Routes: []routing.Route{route(kongPolicy(named("key-auth", ""), broken), r.echoService("app"))}})
	assert.Equal(t, []int{503, 200}, answers(), "a pair")

	r.put("ada", consumer("ada"))
	r.plugged()
	r.put("global", &routing.Config{GlobalPlugin: &broken})
	assert.Equal(t, []int{503, 503}, answers())
	r.plugged(named("rate-limiting", `{"year":100}`))
	assert.Equal(t, []int{200, 200}, answers(), "a nearer plugin replaces the global one")
}

func TestSteps(t *testing.T) {
	r := newRig(t)
	global := named("correlation-id", "")
	r.put("global", &routing.Config{GlobalPlugin: &global})
	policy := kongPolicy(named("rate-limiting", `{"minute":1}`), named("proxy-cache", `{"strategy":"memory"}`), named("key-auth", ""))
	policy.Filters = []routing.Filter{&filterspec.Rewrite{}, &filterspec.RequireHTTPS{Status: 426}}
	backend := r.echoService("app")
	backend.Filters = []routing.Filter{&filterspec.RequestHeaders{}}
	r.serve(route(policy, backend))
	assert.Equal(t, []proxy.Phase{
		{Name: "post-read", Steps: []string{"forwarded-headers"}},
		{Name: "rewrite", Steps: []string{"require-https"}},
		{Name: "access", Steps: []string{"correlation-id", "key-auth", "rate-limiting", "rewrite"}},
		{Name: "precontent", Steps: []string{"request-headers", "proxy-cache"}},
	}, r.proxy.Phases(r.entry()))
	refusal := r.get("/")
	assert.Equal(t, "426 Please use HTTPS protocol", refusal.message())
	assert.Equal(t, []string{"Upgrade", "TLS/1.2, HTTP/1.1"}, []string{refusal.Header.Get("Connection"), refusal.Header.Get("Upgrade")})
}
