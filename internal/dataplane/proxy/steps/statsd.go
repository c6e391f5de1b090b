package steps

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// StatsD sends a collector some measures of each request.
type StatsD struct {
	To     Collector
	Prefix string
	// HostInPrefix adds the replica's name to the prefix, where there are no tags.
	HostInPrefix bool
	Metrics      []StatsDMetric
	// Statuses are inclusive ranges. With none, every request is measured.
	Statuses [][2]int
	// TagStyle is dogstatsd, influxdb, librato or signalfx. Without one, names carry what tags would.
	TagStyle string
	// Datadog, when set, names the only tags: those of the service, the status and the consumer.
	Datadog *[3]string
}

// StatsDMetric is one measure, under Kong's name for it.
type StatsDMetric struct {
	// Type is as it is sent, such as c or ms.
	Name, Type string
	Rate       float64
	// These say what stands for each, such as username or service_name.
	Consumer, Service, Workspace string
	Tags                         []string
}

// FilterName implements [routing.Filter].
func (s *StatsD) FilterName() string { return s.To.Exporter }

var _ = define(func(spec *StatsD, site *Site) (Step, error) {
	out, err := spec.To.open(site)
	return afterResponse(func(x *exchange.Exchange, header http.Header) {
		if len(spec.Statuses) > 0 && !slices.ContainsFunc(spec.Statuses, func(r [2]int) bool { return r[0] <= x.Status && x.Status <= r[1] }) {
			return
		}
		var lines []byte
		for i := range spec.Metrics {
			lines = append(lines, spec.line(x, header, &spec.Metrics[i])...)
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

func (m *StatsDMetric) consumer(x *exchange.Exchange) string {
	if x.Consumer == nil {
		return ""
	}
	spec := x.Consumer.Spec()
	return statText(map[string]string{"consumer_id": spec.ID, "custom_id": spec.CustomID, "username": spec.Username}[m.Consumer])
}

func (m *StatsDMetric) service(x *exchange.Exchange) string {
	switch name := serviceName(x); {
	case name != "" && m.Service == "service_id":
		return routing.KongID("services", name)
	case m.Service == "service_host":
		return serviceHost(x)
	default:
		return name
	}
}

func (m *StatsDMetric) workspace() string {
	if m.Workspace == "workspace_id" {
		return defaultWorkspaceID
	}
	return "default"
}

// defaultWorkspaceID is the one workspace of DB-less Kong.
const defaultWorkspaceID = "0dc6f45b-8f8d-40d2-a504-473544ee190b"

// measure returns no name for a metric that is a count by name, or that the request lacks.
func (m *StatsDMetric) measure(x *exchange.Exchange, header http.Header) (name string, value int64) {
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
		return m.Name, ownLatency(x).Milliseconds()
	case m.Name == "upstream_latency" && x.Proxied:
		return m.Name, x.Waited.Milliseconds()
	default:
		return "", 0
	}
}

// countByName returns the metrics whose names say what is counted.
func (m *StatsDMetric) countByName(x *exchange.Exchange, scope string) (name, sample string) {
	user, status := m.consumer(x), ".status."+strconv.Itoa(x.Status)
	switch {
	case m.Name == "status_count":
		return scope + status, "1|c"
	case m.Name == "status_count_per_workspace":
		return scope + ".workspace." + m.workspace() + status, "1|c"
	case user == "":
	case m.Name == "unique_users":
		return scope + ".user.uniques", user + "|s"
	case m.Name == "request_per_user":
		return scope + ".user." + user + ".request.count", "1|c"
	case m.Name == "status_count_per_user":
		return scope + ".user." + user + status, "1|c"
	case m.Name == "status_count_per_user_per_route":
		return "route." + routing.KongID("routes", routeName(x)) + ".user." + user + status, "1|c"
	}
	return "", ""
}

func (s *StatsD) line(x *exchange.Exchange, header http.Header, m *StatsDMetric) string {
	name, value := m.measure(x, header)
	sample, prefix := strconv.FormatInt(value, 10)+"|"+m.Type, s.Prefix
	if s.TagStyle == "" {
		scope := "global.unmatched"
		if service := m.service(x); service != "" {
			scope = "service." + withoutDots(service)
		}
		if name != "" {
			name = scope + "." + name
		} else {
			name, sample = m.countByName(x, scope)
		}
		if s.HostInPrefix {
			prefix += ".node." + withoutDots(hostname())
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
		return name + ":" + sample + "|#" + s.tags(x, m, ":") + "\n"
	case "influxdb":
		name += "," + s.tags(x, m, "=")
	case "librato":
		name += "#" + s.tags(x, m, "=")
	case "signalfx":
		name += "[" + s.tags(x, m, "=") + "]"
	}
	return name + ":" + sample + "\n"
}

func (s *StatsD) tags(x *exchange.Exchange, m *StatsDMetric, joint string) string {
	var list []string
	add := func(name, value string) {
		if value != "" {
			list = append(list, statText(name)+joint+statText(value))
		}
	}
	if names := s.Datadog; names != nil {
		add(names[0], withoutDots(serviceName(x)))
		add(names[1], strconv.Itoa(x.Status))
		if m.Consumer == "consumer_id" {
			add(names[2], strings.ReplaceAll(m.consumer(x), "-", "_"))
		} else {
			add(names[2], m.consumer(x))
		}
		return strings.Join(append(list, m.Tags...), ",")
	}
	add("service", m.service(x))
	add("route", routeName(x))
	add("workspace", m.workspace())
	add("consumer", m.consumer(x))
	add("node", withoutDots(hostname()))
	add("status", strconv.Itoa(x.Status))
	return strings.Join(list, ",")
}
