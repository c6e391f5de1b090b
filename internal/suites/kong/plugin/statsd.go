package plugin

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = define(statsd, routing.PluginKind{Name: "statsd", Priority: 11, Always: true})
	_ = define(datadog, routing.PluginKind{Name: "datadog", Priority: 10, Always: true})
)

var (
	statTypes           = map[string]string{"counter": "c", "gauge": "g", "histogram": "h", "meter": "m", "set": "s", "timer": "ms", "distribution": "d"}
	measures            = []string{"request_count", "latency", "request_size", "response_size", "upstream_latency", "kong_latency"}
	countsByName        = []string{"status_count", "unique_users", "request_per_user", "status_count_per_user", "status_count_per_workspace", "status_count_per_user_per_route"}
	consumerIdentifiers = []string{"custom_id", "consumer_id", "username"}
	serviceIdentifiers  = []string{"service_name_or_host", "service_id", "service_name", "service_host"}
	workspaceNames      = []string{"workspace_id", "workspace_name"}
)

// optionalOf is oneOf with a default that may be empty.
func (s *settings) optionalOf(name, standard string, choices ...string) string {
	if !s.has(name) {
		return standard
	}
	return s.oneOf(name, choices...)
}

func statsCollector(s *settings, exporter string) filterspec.Collector {
	limits := queue(s, 1, "queue_size", "flush_timeout")
	return filterspec.Collector{
		Exporter: exporter, Via: filterspec.ViaUDP, Limits: limits, Timeout: time.Second,
		Address: s.address("host", s.referable("host", "localhost", anyText), "port", 8125),
	}
}

// metric reads what the entries of both plugins have.
func metric(s *settings, names []string) filterspec.StatsDMetric {
	return filterspec.StatsDMetric{
		Name: s.required("name", s.optionalOf("name", "", names...)), Rate: s.fraction("sample_rate", 1, 0, math.MaxInt32),
		Type: statTypes[s.required("stat_type", s.optionalOf("stat_type", "", slices.Sorted(maps.Keys(statTypes))...))],
	}
}

func statsd(s *settings) routing.Filter {
	f := &filterspec.StatsD{
		To: statsCollector(s, "statsd"), Prefix: s.text("prefix", "kong"), HostInPrefix: s.flag("hostname_in_prefix", false),
		TagStyle: s.optionalOf("tag_style", "", "dogstatsd", "influxdb", "librato", "signalfx"),
	}
	f.To.PacketSize = int(s.number("udp_packet_size", 0, 0, 65_507))
	if s.flag("use_tcp", false) {
		f.To.Via = filterspec.ViaTCP
	}
	s.each("allow_status_codes", s.list("allow_status_codes"), "a range such as 200-299", func(text string) bool {
		from, to, _ := strings.Cut(text, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		f.Statuses = append(f.Statuses, [2]int{first, last})
		return firstErr == nil && lastErr == nil
	})
	consumer := s.oneOf("consumer_identifier_default", consumerIdentifiers...)
	service := s.oneOf("service_identifier_default", serviceIdentifiers...)
	workspace := s.oneOf("workspace_identifier_default", workspaceNames...)
	for _, entry := range s.objects("metrics") {
		m := metric(entry, slices.Concat(measures, countsByName, []string{"shdict_usage"}))
		m.Consumer = entry.optionalOf("consumer_identifier", consumer, consumerIdentifiers...)
		m.Service = entry.optionalOf("service_identifier", service, serviceIdentifiers...)
		m.Workspace = entry.optionalOf("workspace_identifier", workspace, workspaceNames...)
		f.Metrics = append(f.Metrics, m)
	}
	if !s.has("metrics") {
		for _, name := range slices.Concat(measures, countsByName) {
			m := filterspec.StatsDMetric{Name: name, Type: "c", Rate: 1, Consumer: consumer, Service: service, Workspace: workspace}
			if strings.HasSuffix(name, "latency") {
				m.Type = "ms"
			}
			f.Metrics = append(f.Metrics, m)
		}
	}
	return f
}

func datadog(s *settings) routing.Filter {
	// Kong's way to reach the agent on the pod's own node.
	if string(s.fields["host"]) == "null" {
		s.fields["host"] = json.RawMessage(`"{vault://env/kong-datadog-agent-host}"`)
	}
	f := &filterspec.StatsD{
		To: statsCollector(s, "datadog"), Prefix: s.text("prefix", "kong"), TagStyle: "dogstatsd",
		Datadog: &[3]string{s.text("service_name_tag", "name"), s.text("status_tag", "status"), s.text("consumer_tag", "consumer")},
	}
	for _, entry := range s.objects("metrics") {
		m := metric(entry, measures)
		m.Consumer = entry.optionalOf("consumer_identifier", "", consumerIdentifiers...)
		m.Tags = entry.list("tags")
		entry.each("tags", m.Tags, "a tag such as app:shop", func(tag string) bool {
			return tag != "" && !strings.HasSuffix(tag, ":") && !strings.ContainsAny(tag, "|\r\n")
		})
		f.Metrics = append(f.Metrics, m)
	}
	if !s.has("metrics") {
		for _, name := range measures {
			f.Metrics = append(f.Metrics, filterspec.StatsDMetric{Name: name, Type: "ms", Rate: 1, Consumer: "custom_id", Tags: []string{"app:kong"}})
		}
		f.Metrics[0].Type = "c"
	}
	return f
}
