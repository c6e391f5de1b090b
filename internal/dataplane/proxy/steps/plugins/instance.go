// Package plugins builds the steps of Kong's plugins, and chooses those that apply to a request by Kong's order and precedence.
package plugins

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about plugins and credentials.
const (
	ReasonInvalid           = "InvalidPlugin"
	ReasonUnsupported       = "UnsupportedPlugin"
	ReasonIgnored           = "PluginIgnored"
	ReasonSettingIgnored    = "SettingIgnored"
	ReasonInvalidCredential = "InvalidCredential"
)

// Instance is a prepared [routing.Plugin].
type Instance struct {
	spec *routing.Plugin
	// kind is nil for an unknown one.
	kind *routing.PluginKind
	link pipeline.Link
	// closed is why whatever the instance applies to answers 503.
	closed string
	// http and streams say what it applies to.
	http, streams bool
	// partners counts the other half of a pair: consumers for a route's plugin, and routes for a consumer's.
	partners routing.Mark
}

// Set is the instances of one scope.
type Set []*Instance

// named returns the instance with that Ref, or nil.
func (s Set) named(ref string) *Instance {
	at := slices.IndexFunc(s, func(i *Instance) bool { return i.spec.Ref == ref })
	if at < 0 || ref == "" {
		return nil
	}
	return s[at]
}

// Prepare checks each plugin, and adds to findings whatever will not run as asked.
func Prepare(specs []routing.Plugin, on steps.Attachment, site *steps.Site, findings *report.Findings) (set Set) {
	site.Attachment = on
	for i := range specs {
		spec := &specs[i]
		if set.named(spec.Ref) != nil {
			continue
		}
		instance := &Instance{spec: spec, kind: spec.Step.Kind, partners: partnersOf(spec, on)}
		finding, keep := instance.prepare(on, site, set)
		if finding.Message != "" {
			finding.Field = spec.Field
			finding.Message = describe(spec) + " " + finding.Message
			if finding.Severity == report.Refusal {
				instance.close(finding.Message)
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

func partnersOf(spec *routing.Plugin, on steps.Attachment) routing.Mark {
	switch {
	case on == steps.Global || spec.Ref == "":
		return ""
	case on == steps.OnConsumer:
		return spec.NamedByRoutes()
	default:
		return spec.NamedByConsumers()
	}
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

func (i *Instance) close(why string) {
	i.closed = why
	i.link = pipeline.Link{Step: pipeline.Func(steps.Unavailable), Name: i.spec.Name}
}

func (i *Instance) applyToAllProtocols() {
	i.http = true
	i.streams = true
}

// prepare returns no finding for a plugin that runs as asked. One that is not kept is skipped.
func (i *Instance) prepare(on steps.Attachment, site *steps.Site, earlier Set) (finding report.Finding, keep bool) {
	spec := i.spec
	protocolsKnown := i.readProtocols()
	onStream := on == steps.OnStream || on == steps.OnStreamService
	cannotRun := i.kind == nil || onStream && !i.kind.Streams
	if spec.OnlyObserves() && cannotRun {
		return report.Warnf(ReasonIgnored, "", "only observes traffic, and the built-in proxy does not run it").
			Fix("%s", i.remedy("use the proxy's own access log and metrics")), false
	}
	if spec.Broken != "" || i.kind == nil || !protocolsKnown {
		return i.refuseUnreadable(on, protocolsKnown), true
	}
	i.streams = i.streams && i.kind.Streams
	if on == steps.OnConsumer && i.kind.RouteOnly {
		return report.Warnf(ReasonIgnored, "", "cannot be scoped to a consumer, and applies only where a route or Service names it").
			Fix("remove it from the consumer"), false
	}
	if i.suits(on) {
		return i.build(site, earlier)
	}
	meantForThisRoute := on == steps.OnRoute || on == steps.OnStream
	if i.kind.Guard && meantForThisRoute {
		i.applyToAllProtocols()
		return report.Refusef(ReasonInvalid, "", "restricts access, but does not apply to this protocol").Fix("check the plugin's protocols"), true
	}
	return report.Warnf(ReasonIgnored, "", "does not apply to this protocol").Fix("check the plugin's protocols"), false
}

// suits reports whether the plugin has a protocol of what names it.
func (i *Instance) suits(on steps.Attachment) bool {
	switch on {
	case steps.OnStream, steps.OnStreamService:
		return i.streams
	case steps.Global:
		return i.http || i.streams
	default:
		return i.http
	}
}

// refuseUnreadable is for a plugin that may have been any guard. Only a global one keeps to its protocols.
func (i *Instance) refuseUnreadable(on steps.Attachment, protocolsKnown bool) report.Finding {
	if on != steps.Global {
		i.applyToAllProtocols()
	}
	switch {
	case i.spec.Broken != "":
		return report.Refusef(ReasonInvalid, "", "cannot be read: %s", i.spec.Broken)
	case !protocolsKnown:
		i.http = true
		return report.Refusef(ReasonInvalid, "", "has an unknown entry in protocols")
	default:
		return report.Refusef(ReasonUnsupported, "", "is not one that the built-in proxy has").Fix("%s", i.remedy("remove it"))
	}
}

func (i *Instance) remedy(otherwise string) string {
	return cmp.Or(i.spec.Step.Instead, otherwise) + ", or use the Kong data plane"
}

func (i *Instance) build(site *steps.Site, earlier Set) (finding report.Finding, keep bool) {
	translated := &i.spec.Step
	fault := strings.Join(translated.Faults, "; ")
	if fault == "" {
		step, err := site.Build(translated.Filter)
		if err != nil {
			fault = err.Error()
		}
		i.link = pipeline.Link{Step: step, Name: i.spec.Name}
		if i.kind.Always {
			i.link = pipeline.Always(i.spec.Name, step)
		}
	}
	repeated := slices.ContainsFunc(earlier, func(other *Instance) bool { return other.kind == i.kind })
	switch {
	case fault != "" && i.spec.OnlyObserves():
		return report.Warnf(ReasonIgnored, "", "is invalid, so traffic is served without it: %s", fault).Fix("correct its config"), false
	case fault != "":
		return report.Refusef(ReasonInvalid, "", "is invalid: %s", fault).Fix("correct its config"), true
	case i.kind.RouteOnly && repeated:
		return report.Refusef(ReasonInvalid, "", "is the second of its type here").Fix("name one plugin of each type"), true
	case len(translated.Warnings) > 0:
		return report.Warnf(ReasonSettingIgnored, "", "runs, but %s", strings.Join(translated.Warnings, "; ")).Fix("correct its config"), true
	default:
		return report.Finding{}, true
	}
}

// readProtocols reports whether it knows them all.
func (i *Instance) readProtocols() (known bool) {
	known = true
	i.http = len(i.spec.Protocols) == 0
	for _, protocol := range i.spec.Protocols {
		switch protocol {
		case "http", "https", "grpc", "grpcs", "ws", "wss":
			i.http = true
		case "tcp", "tls", "tls_passthrough", "udp":
			i.streams = true
		default:
			known = false
		}
	}
	return known
}
