package telemetry

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.StatsD, site *steps.Site) (pipeline.Step, error) {
	out, err := openOutbox(spec.To, site)
	return afterResponse(func(x *exchange.Exchange, header *message.Header) {
		if len(spec.Statuses) > 0 && !slices.ContainsFunc(spec.Statuses, func(r [2]int) bool { return r[0] <= x.Status && x.Status <= r[1] }) {
			return
		}
		var lines []byte
		for i := range spec.Metrics {
			lines = append(lines, statLine(spec, x, header, &spec.Metrics[i])...)
		}
		out.add(x, lines)
	}), err
})

// statText keeps users' text from ending a name, a tag or a line.
func statText(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(":|#,=[]", r) {
			return '_'
		}
		return r
	}, text)
}

func withoutDots(text string) string { return strings.ReplaceAll(text, ".", "_") }

func consumerLabel(m *filterspec.StatsDMetric, x *exchange.Exchange) string {
	if x.Consumer == nil {
		return ""
	}
	spec := x.Consumer.Spec()
	return statText(map[string]string{"consumer_id": spec.ID, "custom_id": spec.CustomID, "username": spec.Username}[m.Consumer])
}

func serviceLabel(m *filterspec.StatsDMetric, x *exchange.Exchange) string {
	switch name := steps.ServiceName(x); {
	case name != "" && m.Service == "service_id":
		return routing.KongID("services", name)
	case m.Service == "service_host":
		return steps.ServiceHost(x)
	default:
		return name
	}
}

func workspaceLabel(m *filterspec.StatsDMetric) string {
	if m.Workspace == "workspace_id" {
		return defaultWorkspaceID
	}
	return "default"
}

// defaultWorkspaceID is the one workspace of DB-less Kong.
const defaultWorkspaceID = "0dc6f45b-8f8d-40d2-a504-473544ee190b"

// measure returns no name for a metric that is a count by name, or that the request lacks.
func measure(m *filterspec.StatsDMetric, x *exchange.Exchange, header *message.Header) (name string, value int64) {
	switch {
	case m.Name == "request_count":
		return "request.count", 1
	case m.Name == "request_size":
		return "request.size", x.RequestSize()
	case m.Name == "response_size":
		return "response.size", x.ResponseSize(header)
	case m.Name == "latency":
		return m.Name, time.Since(x.Started).Milliseconds()
	case m.Name == "kong_latency":
		return m.Name, steps.OwnLatency(x).Milliseconds()
	case m.Name == "upstream_latency" && x.Proxied:
		return m.Name, x.Waited.Milliseconds()
	default:
		return "", 0
	}
}

// countByName returns the metrics whose names say what is counted.
func countByName(m *filterspec.StatsDMetric, x *exchange.Exchange, scope string) (name, sample string) {
	user, status := consumerLabel(m, x), ".status."+strconv.Itoa(x.Status)
	switch {
	case m.Name == "status_count":
		return scope + status, "1|c"
	case m.Name == "status_count_per_workspace":
		return scope + ".workspace." + workspaceLabel(m) + status, "1|c"
	case user == "":
	case m.Name == "unique_users":
		return scope + ".user.uniques", user + "|s"
	case m.Name == "request_per_user":
		return scope + ".user." + user + ".request.count", "1|c"
	case m.Name == "status_count_per_user":
		return scope + ".user." + user + status, "1|c"
	case m.Name == "status_count_per_user_per_route":
		return "route." + routing.KongID("routes", steps.RouteName(x)) + ".user." + user + status, "1|c"
	}
	return "", ""
}

func statLine(s *filterspec.StatsD, x *exchange.Exchange, header *message.Header, m *filterspec.StatsDMetric) string {
	name, value := measure(m, x, header)
	sample, prefix := strconv.FormatInt(value, 10)+"|"+m.Type, s.Prefix
	if s.TagStyle == "" {
		scope := "global.unmatched"
		if service := serviceLabel(m, x); service != "" {
			scope = "service." + withoutDots(service)
		}
		if name != "" {
			name = scope + "." + name
		} else {
			name, sample = countByName(m, x, scope)
		}
		if s.HostInPrefix {
			prefix += ".node." + withoutDots(steps.Hostname())
		}
	}
	if name == "" {
		return ""
	}
	// As in Kong, the rate is only announced: every request is sent.
	if m.Rate != 1 {
		sample += "|@" + strconv.FormatFloat(m.Rate, 'f', -1, 64)
	}
	name = statText(prefix + "." + name)
	switch s.TagStyle {
	case "dogstatsd":
		return name + ":" + sample + "|#" + statTags(s, x, m, ":") + "\n"
	case "influxdb":
		name += "," + statTags(s, x, m, "=")
	case "librato":
		name += "#" + statTags(s, x, m, "=")
	case "signalfx":
		name += "[" + statTags(s, x, m, "=") + "]"
	}
	return name + ":" + sample + "\n"
}

func statTags(s *filterspec.StatsD, x *exchange.Exchange, m *filterspec.StatsDMetric, joint string) string {
	var list []string
	add := func(name, value string) {
		if value != "" {
			list = append(list, statText(name)+joint+statText(value))
		}
	}
	if names := s.Datadog; names != nil {
		add(names[0], withoutDots(steps.ServiceName(x)))
		add(names[1], strconv.Itoa(x.Status))
		if m.Consumer == "consumer_id" {
			add(names[2], strings.ReplaceAll(consumerLabel(m, x), "-", "_"))
		} else {
			add(names[2], consumerLabel(m, x))
		}
		return strings.Join(append(list, m.Tags...), ",")
	}
	add("service", serviceLabel(m, x))
	add("route", steps.RouteName(x))
	add("workspace", workspaceLabel(m))
	add("consumer", consumerLabel(m, x))
	add("node", withoutDots(steps.Hostname()))
	add("status", strconv.Itoa(x.Status))
	return strings.Join(list, ",")
}
