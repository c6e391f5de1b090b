package filterspec

import (
	"encoding/json"
)

// Prometheus counts requests under the names of Kong's metrics.
type Prometheus struct{ Codes, Latency, Bandwidth, Health, PerConsumer bool }

// FilterName implements [routing.Filter].
func (*Prometheus) FilterName() string { return "prometheus" }

// RequestLog sends a collector one JSON object for each request, in the form of Kong's logging plugins.
type RequestLog struct {
	To Collector
	// Fields are set, or with no Value removed, before the entry is sent.
	Fields []LogField
	// Syslog, when set, puts a syslog header in front.
	Syslog *SyslogPriorities
}

// LogField is a value at a path such as request, headers, cookie.
type LogField struct {
	Path  []string
	Value json.RawMessage
}

// SyslogPriorities are for statuses below 400, below 500, and the rest. A negative one is not logged.
type SyslogPriorities [3]int

// FilterName implements [routing.Filter].
func (l *RequestLog) FilterName() string { return l.To.Exporter }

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
