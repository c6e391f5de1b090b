package proxy_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// samples maps a metric's label values, in the order of their names, to its value or count.
func samples(t *testing.T, registry *prometheus.Registry, name string) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	assert.NoError(t, err)
	found := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if family.GetName() == name {
				found[strings.Join(labels, " ")] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			}
		}
	}
	return found
}

func awaitSample(t *testing.T, registry *prometheus.Registry, name, labels string, want int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Subset(c, samples(t, registry, name), map[string]float64{labels: float64(want)})
	}, patience, tick)
}

func TestMetricsAreBoundedAndFollowRoutes(t *testing.T) {
	const requests = "signalbox_proxy_requests_total"
	registry := prometheus.NewPedanticRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxRouteMetrics = registry, 1 })
	r.get("/")
	awaitSample(t, registry, requests, "4xx    unmatched", 1)
	for count := range 2 {
		r.filtered()
		r.get("/")
		awaitSample(t, registry, requests, "2xx Test app ns app.test", count+1)
	}
	awaitSample(t, registry, "signalbox_proxy_request_duration_seconds", "Test app ns app.test", 2)
	awaitSample(t, registry, "signalbox_proxy_open_connections", "", 1)

	second := route(routing.Policy{})
	second.Match.Path.Value = "/second"
	r.put("second", &routing.Config{Routes: []routing.Route{second}})
	r.get("/second")
	awaitSample(t, registry, requests, "5xx    other", 1)

	r.remove("app")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NotContains(c, samples(t, registry, requests), "2xx Test app ns app.test")
	}, patience, tick)
	r.get("/second")
	awaitSample(t, registry, requests, "5xx Test second ns app.test/second", 1)
}

type lines chan string

func (l lines) Write(batch []byte) (int, error) {
	for line := range strings.Lines(string(batch)) {
		l <- line
	}
	return len(batch), nil
}

func TestAccessLog(t *testing.T) {
	log := make(lines, 1)
	r := newRig(t, func(o *proxy.Options) { o.AccessLog = log })
	r.filtered()
	answer := r.post("/a%22b?apikey=hunter2", "12345", `User-Agent: "quoted"`)
	line := receive(t, log)
	assert.NotContains(t, line, "hunter2")
	var entry map[string]any
	require.NoError(t, json.Unmarshal([]byte(line), &entry))
	assert.Subset(t, entry, map[string]any{
		"client": "127.0.0.1", "method": "POST", "host": appHost, "path": "/a%22b", "status": 200.0, "received": 5.0,
		"sent": float64(len(answer.Body)), "object": "Test ns/app", "endpoint": "10.0.0.1:8080", "user_agent": `"quoted"`,
	})
}

func TestConnectionsOverTheLimitAreClosed(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxClientConnections = registry, 1 })
	r.filtered()
	first := r.wire()
	require.Equal(t, http.StatusOK, first.get("/").Status)

	assert.Empty(t, r.wire().requireClosed())
	awaitSample(t, registry, "signalbox_proxy_refused_connections_total", "", 1)
	assert.Equal(t, http.StatusOK, first.get("/", "Connection: close").Status)

	awaitSample(t, registry, "signalbox_proxy_open_connections", "", 0)
	assert.Equal(t, http.StatusOK, r.wire().get("/").Status)
}
