package kong_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/kong"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/test/kongnode"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// rig is a Model and a Plane. Its lock stands for the Model's goroutine.
type rig struct {
	t     require.TestingT
	mu    sync.Mutex
	table *kong.Table
	plane *kong.Plane
	model *routetable.Model[*kong.Program]

	logMu sync.Mutex
	log   strings.Builder
}

func newRig(t require.TestingT, options kong.Options) *rig {
	r := &rig{t: t, table: &kong.Table{}}
	options.Log = funcr.New(func(_, line string) {
		r.logMu.Lock()
		defer r.logMu.Unlock()
		r.log.WriteString(line + "\n")
	}, funcr.Options{Verbosity: 9})
	var err error
	r.plane, err = kong.New(r.table, options)
	require.NoError(t, err)
	r.model = routetable.NewModel(r.table, r.plane, routetable.Options{})
	r.plane.Attach(r.model, r.do)
	return r
}

func offline(t require.TestingT) *rig { return newRig(t, kong.Options{Offline: true}) }

// running has a Plane that sends to the nodes, once it is started.
func running(t *testing.T, options kong.Options, nodes ...http.Handler) *rig {
	for _, node := range nodes {
		server := httptest.NewServer(node)
		t.Cleanup(server.Close)
		options.URLs = append(options.URLs, server.URL)
	}
	options.PollInterval, options.Timeout = 10*time.Millisecond, time.Minute
	r := newRig(t, options)
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { assert.NoError(t, r.plane.Run(ctx)) })
	t.Cleanup(func() {
		cancel()
		done.Wait()
	})
	return r
}

func (r *rig) do(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
	r.model.Commit()
}

func (r *rig) start() *rig {
	r.do(func() {})
	r.do(r.plane.Start)
	return r
}

func (r *rig) logged() string {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.log.String()
}

func owner(name string) *report.Object {
	return &report.Object{ID: report.ID{Kind: "Ingress", Namespace: "shop", Name: name}}
}

func (r *rig) put(name string, config *routing.Config) {
	r.do(func() { r.model.Put(owner(name), config) })
}

func (r *rig) putRoutes(name string, routes ...routing.Route) {
	r.put(name, &routing.Config{Routes: routes})
}

func (r *rig) outcomeOf(name string) (served bool, text string) {
	r.do(func() {
		var findings []report.Finding
		served, findings = r.model.Outcome(owner(name).ID)
		for _, finding := range findings {
			text += finding.String() + "\n"
		}
	})
	return served, text
}

func (r *rig) await(what string, check func() bool) {
	require.Eventually(r.t, check, time.Minute, 2*time.Millisecond, what)
}

func (r *rig) awaitServed(name string) {
	r.await(name+" to be served", func() bool { served, _ := r.outcomeOf(name); return served })
}

func (r *rig) awaitFinding(name, words string) (text string) {
	r.await(name+" to be told "+words, func() bool { _, text = r.outcomeOf(name); return strings.Contains(text, words) })
	return text
}

// config fails the test unless Kong's rules allow the document.
func (r *rig) config() kongnode.Config {
	text, err := r.plane.Document()
	require.NoError(r.t, err)
	config, faults := kongnode.Load(text)
	require.Nil(r.t, faults, "%s\n%s", faults, text)
	return config
}

func port(service string) routing.ServicePort {
	return routing.ServicePort{Namespace: "shop", Name: service, Port: 80}
}

func route(host, prefix, service string, filters ...routing.Filter) routing.Route {
	return routing.Route{
		Host: host, Match: routing.Match{Path: routing.PathMatch{Value: prefix}}, Policy: &routing.Policy{Filters: filters},
		Backends: []routing.Backend{{Service: port(service), Weight: 1}},
	}
}

func plugin(ref, name, config string) routing.Plugin {
	return routing.Plugin{Name: name, Ref: "shop/" + ref, Config: []byte(config), Source: *owner(ref)}
}

func guarded(r routing.Route, plugins ...routing.Plugin) routing.Route {
	r.Policy.Plugins = plugins
	return r
}

func consumer(name, key string, plugins ...routing.Plugin) *routing.Config {
	c := &routing.Consumer{ID: routing.KongID("consumers", name), Username: name, Plugins: plugins}
	c.Credentials = []routing.Credential{{Type: routing.KeyAuthCredential, Key: key, Source: *owner(name + "-key")}}
	c.Credentials[0].Fields = map[string]json.RawMessage{"key": []byte(strconv.Quote(key))}
	return &routing.Config{Consumer: c}
}

// serviceAt names the Kong service that takes a GET, or is "" for none.
func serviceAt(config kongnode.Config, host, path string) string {
	var names []string
	for _, route := range config.Match(http.MethodGet, host, path, nil) {
		names = append(names, kongnode.Text(config.Parent(route, "service"), "name"))
	}
	return strings.Join(names, " or ")
}

const closed = "signalbox.closed"
