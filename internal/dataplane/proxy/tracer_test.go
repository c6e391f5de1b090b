package proxy_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const (
	callersTrace  = "0af7651916cd43dd8448eb211c80319c"
	callersParent = "Traceparent: 00-" + callersTrace + "-b7ad6b7169203331-0"
)

// otelEnv takes variables as NAME=value, without OTEL_.
func otelEnv(variables ...string) func(*proxy.Options) {
	return func(o *proxy.Options) {
		o.LookupEnv = func(name string) (string, bool) {
			for _, variable := range variables {
				if value, ok := strings.CutPrefix("OTEL_"+variable, name+"="); ok {
					return value, true
				}
			}
			return "", false
		}
	}
}

// tracedRig has a collector, which is the pod of another rig since its address is needed first.
func tracedRig(t *testing.T, variables ...string) (*rig, <-chan collected) {
	other := newRig(t)
	address, got := other.httpCollector(0)
	r := newRig(t, otelEnv(append(variables, "EXPORTER_OTLP_ENDPOINT=http://"+address+"/base/", "BSP_SCHEDULE_DELAY=1")...), func(o *proxy.Options) { o.Dial = other.dial })
	r.serve(route(routing.Policy{}, r.service("app", other.pod(echo("app")))))
	return r, got
}

func attributesOf(span *tracepb.Span) map[string]string {
	found := map[string]string{}
	for _, a := range span.GetAttributes() {
		if found[a.GetKey()] = a.GetValue().GetStringValue(); found[a.GetKey()] == "" {
			found[a.GetKey()] = strconv.FormatInt(a.GetValue().GetIntValue(), 10)
		}
	}
	return found
}

func TestTracesFollowTheEnvironment(t *testing.T) {
	r, got := tracedRig(t, "SERVICE_NAME=edge", "RESOURCE_ATTRIBUTES=team=a%2Cb", "EXPORTER_OTLP_HEADERS=Authorization=Bearer%20t", "EXPORTER_OTLP_COMPRESSION=gzip")
	assert.Regexp(t, "^00-"+callersTrace+"-.*-00$", r.get("/unsampled", callersParent+"0").seen().Header.Get("Traceparent"))
	passed := r.get("/cart?token=secret", callersParent+"1", "Tracestate: a=b").seen().Header

	export := receive(t, got)
	assert.Equal(t, []string{"/base/v1/traces", "Bearer t"}, []string{export.URL.Path, export.Header.Get("Authorization")})
	unpacker, err := gzip.NewReader(bytes.NewReader(export.body))
	require.NoError(t, err)
	message, err := io.ReadAll(unpacker)
	require.NoError(t, err)
	assert.NotContains(t, string(message), "secret")
	var data tracepb.TracesData
	require.NoError(t, proto.Unmarshal(message, &data))
	require.Len(t, data.GetResourceSpans(), 1)
	assert.Subset(t, attributesOf(&tracepb.Span{Attributes: data.GetResourceSpans()[0].GetResource().GetAttributes()}), map[string]string{"service.name": "edge", "team": "a,b"})
	spans := data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()
	require.Len(t, spans, 2)
	server, client := spans[0], spans[1]
	assert.Equal(t, []string{"GET /", "b7ad6b7169203331"}, []string{server.GetName(), hex.EncodeToString(server.GetParentSpanId())})
	assert.Equal(t, server.GetSpanId(), client.GetParentSpanId())
	assert.Equal(t, "00-"+callersTrace+"-"+hex.EncodeToString(client.GetSpanId())+"-01", passed.Get("Traceparent"))
	assert.Equal(t, "a=b", passed.Get("Tracestate"))
	assert.Subset(t, attributesOf(server), map[string]string{
		"http.request.method": "GET", "url.path": "/cart", "server.address": appHost, "http.response.status_code": "200", "client.address": "127.0.0.1",
	})
}

func TestTheSamplerMayOverruleTheCaller(t *testing.T) {
	// The last 64 bits of the caller's ID are 0.517 of their range.
	for ratio, flags := range map[string]string{"0.51": "00", "0.52": "01"} {
		r, _ := tracedRig(t, "TRACES_SAMPLER=traceidratio", "TRACES_SAMPLER_ARG="+ratio)
		assert.Regexp(t, "-"+flags+"$", r.get("/", callersParent+"1").seen().Header.Get("Traceparent"))
	}
}

func TestWaitingSpansAreSentAtShutdown(t *testing.T) {
	r, got := tracedRig(t, "BSP_SCHEDULE_DELAY=600000")
	assert.Equal(t, http.StatusNotFound, r.get("http://unknown.test/lost").Status)
	require.NoError(t, r.proxy.Shutdown(context.Background()))
	assert.Contains(t, string(receive(t, got).body), "/lost")
}

func TestWithoutTracingHeadersPassAsTheyAre(t *testing.T) {
	r, _ := tracedRig(t, "SDK_DISABLED=true")
	assert.Empty(t, r.get("/").seen().Header.Get("Traceparent"))
	assert.Equal(t, callersParent+"1", "Traceparent: "+r.get("/", callersParent+"1").seen().Header.Get("Traceparent"))
}

func TestFaultyTraceSettingsAreNamed(t *testing.T) {
	for _, variable := range []string{
		"EXPORTER_OTLP_ENDPOINT=collector:4318", "EXPORTER_OTLP_TRACES_PROTOCOL=http/json", "EXPORTER_OTLP_TIMEOUT=10s", "EXPORTER_OTLP_HEADERS=secret",
		"TRACES_SAMPLER=sometimes", "TRACES_SAMPLER_ARG=NaN", "PROPAGATORS=w3c", "EXPORTER_OTLP_CERTIFICATE=/absent", "TRACES_EXPORTER=zipkin",
	} {
		var options proxy.Options
		otelEnv(variable, "EXPORTER_OTLP_ENDPOINT=http://collector.test", "TRACES_SAMPLER=traceidratio")(&options)
		_, err := proxy.New(&proxy.Table{}, options)
		name, _, _ := strings.Cut(variable, "=")
		require.ErrorContains(t, err, "OTEL_"+name+": ")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestEachPropagatorContinuesItsTrace(t *testing.T) {
	const span = "b7ad6b7169203331"
	for propagator, c := range map[string]struct{ sent, name string }{
		"b3":      {"B3: " + callersTrace + "-" + span + "-1", "B3"},
		"b3multi": {"B3: " + callersTrace + "-" + span + "-1", "X-B3-Traceid"},
		"jaeger":  {"Uber-Trace-Id: " + callersTrace + ":" + span + ":0:1", "Uber-Trace-Id"},
		"xray":    {"X-Amzn-Trace-Id: Root=1-" + callersTrace[:8] + "-" + callersTrace[8:], "X-Amzn-Trace-Id"},
	} {
		r, _ := tracedRig(t, "PROPAGATORS="+propagator)
		passed := r.get("/", c.sent).seen().Header.Get(c.name)
		assert.Contains(t, passed, callersTrace[8:], propagator)
		assert.NotContains(t, passed, span, propagator)
	}
}

func TestASpanHasTheCause(t *testing.T) {
	r, got := tracedRig(t)
	r.get("http://unknown.test/")
	var data tracepb.TracesData
	require.NoError(t, proto.Unmarshal(receive(t, got).body, &data))
	assert.Equal(t, "no_route", attributesOf(data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0])["signalbox.cause"])
}
