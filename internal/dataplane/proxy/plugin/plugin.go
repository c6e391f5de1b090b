// Package plugin runs Kong's plugins, one to a file, in Kong's order and precedence.
package plugin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about plugins and credentials.
const (
	ReasonInvalid           = "InvalidPlugin"
	ReasonUnsupported       = "UnsupportedPlugin"
	ReasonIgnored           = "PluginIgnored"
	ReasonInvalidCredential = "InvalidCredential"
)

// handler is a configured plugin.
type handler interface {
	// access returns nil to pass the request on, or else the answer.
	access(c *call) *http.Response
}

// responder is a handler that also sees the response, even if its access never ran.
type responder interface {
	respond(c *call, response *http.Response)
}

// kind is a type of plugin.
type kind struct {
	name  string
	build func(*settings) handler
	// guard is true if leaving the plugin out would let in more than its owner meant.
	guard bool
	// routeOnly kinds cannot be scoped to a consumer.
	routeOnly bool
	streams   bool
}

// kinds are in the order in which they run.
var kinds = [...]kind{
	{name: "correlation-id", build: newCorrelationID},
	{name: "cors", build: newCORS, routeOnly: true},
	{name: "jwt", build: newJWT, guard: true, routeOnly: true},
	{name: "key-auth", build: newKeyAuth, guard: true, routeOnly: true},
	{name: "basic-auth", build: newBasicAuth, guard: true, routeOnly: true},
	{name: "ip-restriction", build: newIPRestriction, guard: true, streams: true},
	{name: "request-size-limiting", build: newSizeLimit, guard: true},
	{name: "acl", build: newACL, guard: true, routeOnly: true},
	{name: "rate-limiting", build: newRateLimit, guard: true},
	{name: "request-transformer", build: newRequestTransformer},
	{name: "response-transformer", build: newResponseTransformer},
	{name: "prometheus", build: newPrometheus},
	{name: "request-termination", build: newTermination, guard: true},
}

// observers change no request or response, so a route is safe without them.
var observers = []string{
	"datadog", "file-log", "http-log", "kafka-log", "loggly", "opentelemetry", "statsd", "statsd-advanced",
	"syslog", "tcp-log", "udp-log", "zipkin", "app-dynamics",
}

// Scope is what names a plugin.
type Scope uint8

// The scopes.
const (
	OnRoute Scope = iota
	OnService
	OnStream
	OnStreamService
	OnConsumer
	Global
)

// Instance is a prepared [routing.Plugin].
type Instance struct {
	spec *routing.Plugin
	// order is the index in kinds, or -1.
	order   int
	handler handler
	// closed is why whatever the instance applies to answers 503.
	closed        string
	http, streams bool
	// partners counts the other half of a pair: consumers for a route's plugin, and routes for a consumer's.
	partners routing.Mark
}

// Set is the instances of one scope.
type Set []*Instance

// Prepare checks each plugin, and adds to findings whatever will not run as asked.
func Prepare(specs []routing.Plugin, scope Scope, findings *report.Findings) (set Set) {
	for i := range specs {
		spec := &specs[i]
		if slices.ContainsFunc(set, func(other *Instance) bool { return spec.Ref != "" && other.spec.Ref == spec.Ref }) {
			continue
		}
		instance := &Instance{spec: spec, order: slices.IndexFunc(kinds[:], func(k kind) bool { return k.name == spec.Name })}
		if instance.partners = spec.NamedByConsumers(); scope == OnConsumer {
			instance.partners = spec.NamedByRoutes()
		}
		finding, keep := instance.prepare(scope, set)
		if finding.Message != "" {
			finding.Field, finding.Message = spec.Field, describe(spec)+" "+finding.Message
			if finding.Severity == report.Refusal {
				instance.closed = finding.Message
				finding.Message += ", so whatever it applies to is refused"
			}
			findings.Add(finding)
		}
		if keep {
			set = append(set, instance)
		}
	}
	return set
}

func describe(spec *routing.Plugin) string {
	name := "plugin " + cmp.Or(spec.Ref, spec.Name)
	if spec.Source.Name != "" {
		name = spec.Source.String()
	} else if spec.Ref == "" {
		return name
	}
	if spec.Name == "" {
		return name
	}
	return name + " (" + spec.Name + ")"
}

func (i *Instance) prepare(scope Scope, earlier Set) (finding report.Finding, keep bool) {
	spec := i.spec
	unknownProtocol := i.readProtocols()
	onStream := scope == OnStream || scope == OnStreamService
	switch {
	case slices.Contains(observers, spec.Name) || spec.Name == "prometheus" && onStream:
		return report.Warnf(ReasonIgnored, "", "only observes traffic, and the built-in proxy does not run it").
			Fix("use the proxy's own access log and metrics, or the Kong data plane"), false
	case spec.Broken != "":
		i.http, i.streams = i.http || scope != Global, i.streams || scope != Global
		return report.Refusef(ReasonInvalid, "", "cannot be read: %s", spec.Broken), true
	case i.order < 0 || unknownProtocol:
		i.http, i.streams = i.http || scope != Global || unknownProtocol, i.streams || scope != Global
		if unknownProtocol {
			return report.Refusef(ReasonInvalid, "", "has an unknown entry in protocols"), true
		}
		return report.Refusef(ReasonUnsupported, "", "is not one that the built-in proxy has").Fix("remove it, or use the Kong data plane"), true
	}
	k := &kinds[i.order]
	i.streams = i.streams && k.streams
	if scope == OnConsumer && k.routeOnly {
		return report.Warnf(ReasonIgnored, "", "cannot be scoped to a consumer, and applies only where a route or Service names it").
			Fix("remove it from the consumer"), false
	}
	if onStream && !i.streams || !onStream && !i.http && (scope != Global || !i.streams) {
		if !k.guard || scope != OnRoute && scope != OnStream {
			return report.Warnf(ReasonIgnored, "", "does not apply to this protocol").Fix("check the plugin's protocols"), false
		}
		i.http, i.streams = true, true
		return report.Refusef(ReasonInvalid, "", "restricts access, but does not apply to this protocol").Fix("check the plugin's protocols"), true
	}
	s := readSettings(spec.Config)
	i.handler = k.build(s)
	if faults := s.finish(); len(faults) > 0 {
		return report.Refusef(ReasonInvalid, "", "is invalid: %s", strings.Join(faults, "; ")).Fix("correct its config"), true
	}
	if k.routeOnly && slices.ContainsFunc(earlier, func(other *Instance) bool { return other.order == i.order }) {
		return report.Refusef(ReasonInvalid, "", "is the second of its type here").Fix("name one plugin of each type"), true
	}
	return report.Finding{}, true
}

func (i *Instance) readProtocols() (unknown bool) {
	i.http = len(i.spec.Protocols) == 0
	for _, protocol := range i.spec.Protocols {
		switch protocol {
		case "http", "https", "grpc", "grpcs", "ws", "wss":
			i.http = true
		case "tcp", "tls", "tls_passthrough", "udp":
			i.streams = true
		default:
			unknown = true
		}
	}
	return unknown
}
