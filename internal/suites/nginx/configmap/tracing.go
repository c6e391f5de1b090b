package configmap

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// Collector are the ConfigMap's keys about traces. A zero field stands for ingress-nginx's default.
type Collector struct {
	Host, Service, Sampler                  string
	Port, QueueSize, BatchSize, DelayMillis int
	Ratio                                   *float64
	IgnoreParent                            bool
}

var tracingKeys = []Key{
	{Name: "otlp-collector-host", parse: store(collectorHost, func(c *Config) *string { return &c.Collector.Host }),
		Meaning: "Where traces go, over gRPC in plain text. The keys that follow need it."},
	{Name: "otlp-collector-port", parse: store(parse.Between(1, 65535), func(c *Config) *int { return &c.Collector.Port }), Meaning: "4317 by default."},
	{Name: "otel-service-name", parse: store(parse.Line, func(c *Config) *string { return &c.Collector.Service }), Meaning: "`nginx` by default."},
	{Name: "otel-sampler", parse: store(parse.Exactly("AlwaysOn", "AlwaysOff", "TraceIdRatioBased"), func(c *Config) *string { return &c.Collector.Sampler }),
		Meaning: "`AlwaysOn`, the default, `AlwaysOff` or `TraceIdRatioBased`."},
	{Name: "otel-sampler-ratio", parse: store(ratio, func(c *Config) **float64 { return &c.Collector.Ratio }), Meaning: "For the last; 0.01 by default."},
	{Name: "otel-sampler-parent-based", parse: store(parse.Not, func(c *Config) *bool { return &c.Collector.IgnoreParent }), Meaning: "`false` ignores the caller's decision."},
	{Name: "otel-max-queuesize", parse: store(parse.Count, func(c *Config) *int { return &c.Collector.QueueSize }), Meaning: "Requests whose spans may wait; 2048 by default."},
	{Name: "otel-max-export-batch-size", parse: store(parse.Count, func(c *Config) *int { return &c.Collector.BatchSize }), Meaning: "Those sent at once; 512 by default."},
	{Name: "otel-schedule-delay-millis", parse: store(parse.Count, func(c *Config) *int { return &c.Collector.DelayMillis }), Meaning: "The longest wait for a full batch; 5000 by default."},
	{Name: "opentelemetry-config", Support: annotation.NoEffect, Meaning: "it only says where ingress-nginx writes these settings"},
}

func collectorHost(text string) (string, error) {
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return address.String(), nil
	}
	return parse.HostName(strings.TrimSuffix(text, "."))
}

func ratio(text string) (*float64, error) {
	if value, err := strconv.ParseFloat(text, 64); err == nil && value >= 0 && value <= 1 {
		return &value, nil
	}
	return nil, errors.New("is not a number from 0 to 1")
}
