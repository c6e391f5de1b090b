package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match" // It imports every step.
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/plugins"
	kongplugin "github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"

	"github.com/go-logr/logr"
	metrics "github.com/prometheus/client_golang/prometheus"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type emptyDirectory struct{}

func (emptyDirectory) Count(routing.Mark) int { return 0 }
func (emptyDirectory) Credential(_, _, _ string) (*routing.Credential, exchange.Consumer) {
	return nil, nil
}
func (emptyDirectory) Consumer(_, _ string, _ ...string) exchange.Consumer { return nil }
func (emptyDirectory) HasCertificate(string) bool                          { return false }

func newSite() *steps.Site {
	// Whatever address a config names, nothing is resolved or dialled.
	offline := errors.New("no network")
	dialer := &upstream.Dialer{
		Connect: func(context.Context, string, string) (net.Conn, error) { return nil, offline },
		Resolve: func(context.Context, string) ([]netip.Addr, error) { return nil, offline },
	}
	return &steps.Site{Services: &steps.Services{
		Directory: emptyDirectory{}, Shared: shared.NewRegistry(shared.NewTasks()),
		Backends: backend.NewClient(backend.Options{Dialer: dialer}), AuthTLS: upstream.NewTLS(&routing.BackendTLS{}),
		Facilities: steps.Facilities{Queues: export.NewQueues(logr.Discard()), LimitStoreErrors: metrics.NewCounter(metrics.CounterOpts{}), Stdout: io.Discard, Stderr: io.Discard},
	}}
}

func TestAnyNumberOfKindsRunInOrder(t *testing.T) {
	var (
		specs    []routing.Plugin
		want     []string
		findings report.Findings
	)
	for n := range 100 {
		name := fmt.Sprint("kind-", n)
		mark := filterspec.HeaderChanges{Add: []filterspec.Header{{Name: "X-Ran", Value: name}}}
		step := routing.PluginStep{Kind: &routing.PluginKind{Name: name, Priority: n}, Filter: &filterspec.RequestHeaders{HeaderChanges: mark}}
		specs = append(specs, routing.Plugin{Name: name, Step: step})
		want = append([]string{name}, want...)
	}
	x := &exchange.Exchange{}
	x.Header = message.NewHeader()
	choice := plugins.Choice{Route: plugins.Prepare(specs, steps.OnRoute, newSite(), &findings), Counter: emptyDirectory{}}
	require.True(t, choice.Link().Run(x).Continues())
	require.Equal(t, want, x.Header.Values("X-Ran"))
}

// FuzzSettings checks that any config either closes the route with a finding that
// quotes no value, or runs and yields a well-formed request and response.
func FuzzSettings(f *testing.F) {
	const marker = "s3cr3t value"
	for _, seed := range []string{
		``, `null`, `{}`, `[]`, `"` + marker + `"`, `{"` + marker + `":1}`, `{"header_name":"` + marker + `"}`, `{"allow":{},"deny":["::1","` + marker + `"]}`,
		`{"second":1,"year":1e30,"limit_by":"path"}`, `{"minute":2,"limit_by":"header","header_name":"x"}`, `{"origins":["*","(","a.*"],"max_age":-1}`,
		`{"status_code":204,"body":"x"}`, `{"echo":true}`, `{"realm":"a\r\n\u0000b","anonymous":"nobody"}`, `{"key_in_body":true,"key_names":["a"]}`,
		`{"add":{"headers":["a:\n$(headers.b or 'c')"],"body":["k:$(uri_captures[9])"],"querystring":["q: "]},"replace":{"uri":"x y?z"}}`,
		`{"append":{"json":["a:null","b:1"],"json_types":["number"]},"rename":{"json":["a:a"]}}`, `{"allowed_payload_size":0}`, `{"latency_metrics":true}`,
		`{"host":"a.test","port":1}`, `{"host":"` + marker + `","metrics":[{"name":"latency"},1]}`, `{"path":"/dev/stdout","custom_fields_by_lua":{"a..b":"return 1","":""}}`,
		`{"http_endpoint":"http://u:` + marker + `@a.test"}`, `{"issuer":"https://a.test","client_id":["a"],"client_secret":["b"]}`, `{"limits":{"a":{"second":1},"` + marker + `":{}}}`,
		`{"location":"https://a.test/a b#\u0001","keep_incoming_path":true}`, `{"secret":"{vault://env/` + marker + `}"}`, `{"minute":1,"policy":"redis","redis_host":"a.test"}`,
		`{"traces_endpoint":"http://a.test","sampling_rate":1}`, `{"sample_ratio":1,"default_header_type":"gcp"}`, `{"allow_origin_header":"a\nb"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, config string) {
		for _, name := range kongplugin.Names() {
			var findings report.Findings
			site := newSite()
			spec := routing.Plugin{Name: name, Config: json.RawMessage(config)}
			spec.Step = kongplugin.Translate(&spec, kongplugin.Vault{})
			choice := plugins.Choice{Counter: emptyDirectory{}, Route: plugins.Prepare([]routing.Plugin{spec}, steps.OnRoute, site, &findings)}
			for _, holder := range site.Holders {
				holder.Hold()
			}
			require.Equal(t, findings.Refused(), choice.Closed() != "")
			require.NotContains(t, fmt.Sprint(findings), marker)

			request := &exchange.Exchange{Context: t.Context(), Conn: &exchange.Conn{}, Owner: &report.Object{}, Route: &routing.Route{}}
			request.DrawOn(budget.NewSet(budget.Sizes{Memory: 1 << 20}))
			require.NoError(t, request.SetTarget("/a?b=c"))
			request.Header = message.NewHeader("Content-Type", "application/json", "Origin", "https://a.test")
			request.Out = exchange.Request{Path: "/a", Header: request.Header, Held: []byte(`{"a":1}`), Length: 7}
			response := choice.Link().Run(request).Response
			if findings.Refused() {
				require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
			}
			if response == nil {
				response = answer.JSON(http.StatusOK, map[string]int{"a": 1})
			}
			request.EditResponse(response)
			request.Done()
			site.Shared.Close()
			require.NoError(t, response.Body.Close())
			require.True(t, answer.ValidStatus(response.StatusCode))
			require.True(t, json.Valid(request.Out.Held))
			require.NotRegexp(t, `[\x00-\x20#?]`, request.Out.Path+request.Out.Query)
			for _, header := range []http.Header{request.Header.Map(), response.Header.Map()} {
				for name, values := range header {
					require.True(t, httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(strings.Join(values, "")), name)
				}
			}
		}
	})
}
