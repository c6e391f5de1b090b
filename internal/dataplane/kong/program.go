package kong

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of this data plane's findings.
const (
	// ReasonUnsupported is given for what Kong cannot express.
	ReasonUnsupported = "UnsupportedOnKong"
	// ReasonRejected is given for what Kong has refused to load.
	ReasonRejected      = "KongConfigurationApplyFailed"
	ReasonInvalidPlugin = "InvalidPlugin"
)

const useBuiltin = "remove it, or use the built-in proxy"

// Program is a route or stream in Kong's terms, as far as that follows from its own object.
type Program struct {
	// absent programs stay out of the document, and closed ones answer 503.
	absent, closed bool
	// route lacks its id, hosts and paths.
	route route
	https *filterspec.RequireHTTPS
	// plugins are the user's, and steps the ones that stand for filters.
	plugins []routing.Plugin
	steps   []step
	// destination is nil for a closed program.
	destination *servicePlan
	// signature is equal for programs of one object that can share a Kong route.
	signature string
	field     string
}

// step is a plugin that does the work of a filter.
type step struct {
	Plugin string
	Config any
	// purpose names the filter in findings.
	purpose string
}

// preparation is a Program being built.
type preparation struct {
	*Program
	findings *report.Findings
	outcome  string
}

func (g preparation) refuse(format string, args ...any) {
	g.closed = true
	g.findings.Add(report.Refusef(ReasonUnsupported, g.field, "Kong cannot express %s, so %s", fmt.Sprintf(format, args...), g.outcome).Fix(useBuiltin))
}

func (g preparation) leaveOut(what string) *Program {
	g.absent, g.outcome = true, "it is not served"
	g.refuse("%s", what)
	return g.Program
}

func scopeName(scope routing.Scope) string {
	if scope == routing.ClusterLocal {
		return "a cluster-local host"
	}
	return "a route of a Gateway"
}

// PrepareRoute implements [routetable.DataPlane].
func (*Plane) PrepareRoute(owner *report.Object, spec *routing.Route, findings *report.Findings) *Program {
	if spec.Implicit {
		spec, findings = implicitOnKong(spec), &report.Findings{} // The written routes say what Kong lacks.
	}
	g := preparation{&Program{closed: spec.Closed != "", field: spec.Field, plugins: spec.Policy.Plugins}, findings, "the route answers 503"}
	switch {
	case spec.Scope != routing.Public:
		return g.leaveOut(scopeName(spec.Scope))
	case spec.Canary != nil:
		return g.leaveOut("a canary")
	case spec.Policy.HostGuard != "":
		g.refuse("a check of client certificates")
	}
	own := cmp.Or(spec.Kong, &routing.KongRoute{})
	g.route = route{
		entity:    entity{Name: cmp.Or(own.Name, routeName(owner, spec)), Tags: tagsOf(owner, own.Tags)},
		Protocols: httpProtocols(own.Protocols), Methods: spec.Match.Methods, SNIs: spec.Match.SNIs,
		StripPath: new(false), PreserveHost: new(true), RegexPriority: new(own.RegexPriority), PathHandling: cmp.Or(own.PathHandling, "v0"),
		RequestBuffering: new(own.BufferRequest), ResponseBuffering: new(own.BufferResponse), RedirectStatus: http.StatusUpgradeRequired,
	}
	g.matchHeaders(&spec.Match, own)
	g.checkPlugins(false)

	backends := g.chooseBackends(spec.Backends)
	edits := edits{preparation: g}
	for _, filter := range spec.Policy.Filters {
		edits.add(filter)
	}
	if len(backends) > 0 {
		for _, filter := range backends[0].Filters {
			edits.add(filter)
		}
	}
	edits.finish()
	if *g.route.StripPath || len(g.route.Methods) > 0 {
		g.route.Protocols = withoutGRPC(g.route.Protocols) // Kong allows neither on a gRPC route.
	}
	if strings.HasPrefix(spec.Host, "*") && !spec.Match.DeepWildcard {
		g.steps = append(g.steps, oneLabelGuard(spec.Host))
	}
	if !g.closed && (len(backends) > 0 || edits.answers) {
		g.planHTTP(backends, spec.Policy, &edits)
	}
	return g.seal()
}

// implicitOnKong gives the redirect to a final slash a fixed Location, which is all that Kong can send.
func implicitOnKong(spec *routing.Route) *routing.Route {
	if spec.Fallback {
		return spec
	}
	fixed := *spec
	fixed.Policy = &routing.Policy{Filters: []routing.Filter{&filterspec.Redirect{Status: http.StatusMovedPermanently, URL: routing.Text(spec.Match.Path.Value + "/")}}}
	return &fixed
}

func (g preparation) seal() *Program {
	g.closed = g.closed || g.destination == nil
	if g.closed {
		g.destination = nil
		g.signature = string(encode(&g.route))
	} else {
		g.signature = string(encode([]any{&g.route, g.steps, references(g.plugins), g.destination.signature}))
	}
	return g.Program
}

func references(plugins []routing.Plugin) (refs []string) {
	for i := range plugins {
		refs = append(refs, plugins[i].Ref)
	}
	return refs
}

func routeName(owner *report.Object, spec *routing.Route) string {
	name := owner.Namespace + "." + owner.Name
	if len(spec.Backends) == 0 || spec.Fallback && spec.Host == "" {
		return name
	}
	to := spec.Backends[0].Service
	return fmt.Sprintf("%s.%s.%s.%d", name, to.Name, strings.ReplaceAll(spec.Host, "*", "_"), to.Port)
}

// httpProtocols never mixes HTTP and gRPC, which Kong forbids. An HTTP route takes gRPC too.
func httpProtocols(written []string) []string {
	if len(written) == 0 {
		return []string{"http", "https"}
	}
	if !slices.ContainsFunc(written, func(p string) bool { return !strings.HasPrefix(p, "grpc") }) {
		return written
	}
	return withoutGRPC(written)
}

func withoutGRPC(written []string) (protocols []string) {
	for _, protocol := range written {
		protocols = append(protocols, strings.Replace(protocol, "grpc", "http", 1))
	}
	slices.Sort(protocols)
	return slices.Compact(protocols)
}

func (g preparation) matchHeaders(match *routing.Match, own *routing.KongRoute) {
	if len(match.Query) > 0 {
		g.refuse("a match on the query")
	}
	for i := range match.Headers {
		header := &match.Headers[i]
		values, written := own.Headers[header.Name]
		if !written {
			values = header.Values
			if !header.IgnoreCase || header.Regexp != nil {
				g.refuse("a match on the header %s that heeds case", header.Name)
			}
		}
		if g.route.Headers == nil {
			g.route.Headers = map[string][]string{}
		}
		if len(values) > 0 {
			g.route.Headers[strings.ToLower(header.Name)] = values
		}
	}
}

// checkPlugins closes the program if Kong would silently skip a plugin that it names.
func (g preparation) checkPlugins(stream bool) {
	for i := range g.plugins {
		if p := &g.plugins[i]; !appliesTo(p, stream) && !p.OnlyObserves() {
			g.closed = true
			g.findings.Add(report.Refusef(ReasonInvalidPlugin, p.Field, "%s does not apply to this protocol, so %s", describe(p), g.outcome).Fix("check the plugin's protocols"))
		}
	}
}

func appliesTo(p *routing.Plugin, stream bool) bool {
	return len(p.Protocols) == 0 && !stream || slices.ContainsFunc(p.Protocols, func(protocol string) bool {
		return slices.Contains([]string{"tcp", "tls", "tls_passthrough", "udp"}, protocol) == stream
	})
}

func describe(p *routing.Plugin) string {
	if p.Source.Name == "" {
		return "plugin " + p.Ref
	}
	return p.Source.String() + " (" + p.Name + ")"
}

// PrepareStream implements [routetable.DataPlane].
func (*Plane) PrepareStream(owner *report.Object, spec *routing.Stream, findings *report.Findings) *Program {
	g := preparation{&Program{closed: spec.Closed != "", field: spec.Field, plugins: spec.Plugins}, findings, "connections are refused"}
	own := spec.Kong
	switch {
	case spec.Scope == routing.Public:
		return g.leaveOut("TLS passthrough on the HTTPS port")
	case own == nil || own.Port.Number == 0:
		return g.leaveOut(scopeName(spec.Scope))
	}
	g.route = route{entity: entity{Name: own.Name, Tags: tagsOf(owner, own.Tags)}, Protocols: own.Protocols, Destinations: []destination{{own.Port.Number}}}
	switch {
	case own.Port.UDP:
		g.route.Protocols = []string{"udp"}
	case slices.Contains(own.Protocols, "tls_passthrough"):
		g.route.Protocols = []string{"tls_passthrough"}
		if spec.Host == "" {
			g.route.Protocols = []string{"tcp", "tls"} // It is closed, and keeps the port.
		}
	case len(own.Protocols) == 0 || spec.Host != "" && !slices.Contains(own.Protocols, "tls"):
		g.route.Protocols = []string{"tcp", "tls"}
	}
	if spec.Host != "" {
		g.route.SNIs = []string{spec.Host}
	}
	g.checkPlugins(true)
	if backends := g.chooseBackends(spec.Backends); !g.closed && len(backends) > 0 {
		g.planStream(backends, spec)
	}
	return g.seal()
}

// PrepareConsumer implements [routetable.DataPlane].
func (*Plane) PrepareConsumer(*report.Object, *routing.Consumer, *report.Findings) *Program {
	return &Program{}
}

// PrepareGlobalPlugin implements [routetable.DataPlane].
func (*Plane) PrepareGlobalPlugin(*report.Object, *routing.Plugin, *report.Findings) *Program {
	return &Program{}
}

// unservable reports what no Prepare method sees, and whether any of the config's listeners is left out.
func unservable(config *routing.Config) (findings report.Findings, listeners bool) {
	for i := range config.Listeners {
		listener := &config.Listeners[i]
		if !slices.ContainsFunc(config.Streams, func(s routing.Stream) bool {
			return s.Scope == listener.Scope && s.Kong != nil && s.Kong.Port == listener.LocalPort()
		}) {
			listeners = true
			findings.Add(report.Refusef(ReasonUnsupported, listener.Field, "Kong cannot express a Gateway's listener, so it is not served").Fix("use the built-in proxy"))
		}
	}
	for i := range config.Hosts {
		if policy := &config.Hosts[i]; len(policy.Aliases) > 0 || policy.RedirectFrom != "" {
			findings.Add(report.Refusef(ReasonUnsupported, policy.Field, "Kong cannot express another name for the whole of a host, so that name is not served").
				Fix("use konghq.com/host-aliases, or the built-in proxy"))
		}
	}
	return findings, listeners
}
