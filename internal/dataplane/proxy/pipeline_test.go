package proxy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestFiltersRunBeforePluginsIfTheySaySo(t *testing.T) {
	r := newRig(t)
	cors := []routing.Filter{&filterspec.CORS{AnyOrigin: true}}
	guard := []routing.Plugin{named("basic-auth", "")}
	onBackend := r.echoService("app")
	onBackend.Filters, onBackend.Plugins, onBackend.FiltersBeforePlugins = cors, guard, 1
	for name, c := range map[string]struct {
		route     routing.Route
		preflight int
	}{
		"after":          {route(routing.Policy{Filters: cors, Plugins: guard}, r.echoService("app")), 401},
		"before":         {route(routing.Policy{Filters: cors, Plugins: guard, FiltersBeforePlugins: 1}, r.echoService("app")), 204},
		"on the backend": {route(routing.Policy{}, onBackend), 204},
	} {
		r.serve(c.route)
		assert.Equal(t, c.preflight, r.preflight("https://a.test").Status, name)
		assert.Equal(t, 401, r.get("/", "Origin: https://a.test").Status, name)
	}
}

func TestAMatchSeesTheForwardedHeadersThatTheBackendWould(t *testing.T) {
	r := newRig(t)
	plain := route(routing.Policy{Filters: []routing.Filter{&filterspec.Redirect{Status: 301, Scheme: "https"}}})
	plain.Match.Headers = []routing.ValueMatch{{Name: "X-Forwarded-Proto", Values: []string{"http"}}}
	r.serve(plain, route(routing.Policy{}, r.echoService("app")))
	assert.Equal(t, 301, r.get("/").Status)
	assert.Equal(t, 301, r.get("/", "X-Forwarded-Proto: https").Status, "the peer is not trusted")
	assert.Equal(t, 200, r.get("https://"+appHost+"/").Status)
}

func TestAPipelineFollowsGlobalPlugins(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.echoService("app")))
	assert.Equal(t, 200, r.get("/").Status)
	r.put("global", &routing.Config{GlobalPlugin: new(named("key-auth", ""))})
	assert.Equal(t, 401, r.get("/").Status)
	r.remove("global")
	assert.Equal(t, 200, r.get("/").Status)
}
