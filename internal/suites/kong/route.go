package kong

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// routeSettings are what an Ingress's annotations say of all its routes.
type routeSettings struct {
	conditions
	kong         routing.KongRoute
	plugins      []routing.Plugin
	https        *filterspec.RequireHTTPS
	grpc         *filterspec.RequireGRPC
	rewrite      routing.Template
	stripPath    bool
	preserveHost bool
	holdBody     bool
}

func (in AnnotationInputs) readRoute(a *annotations, native bool) *routeSettings {
	a.checkNames(routeAnnotations)
	headers := in.inheritRoute(a, native)
	r := &routeSettings{
		conditions:   readConditions(a, headers),
		plugins:      in.Plugins.working(a),
		rewrite:      readRewrite(a),
		stripPath:    a.flag("strip-path", false),
		preserveHost: a.flag("preserve-host", true),
		holdBody:     a.flag("request-buffering", native),
	}
	r.kong = routing.KongRoute{
		Tags: a.tags(), Headers: r.writtenHeaders, StripPath: r.stripPath,
		BufferRequest: a.flag("request-buffering", native), BufferResponse: a.flag("response-buffering", native),
	}
	if priority := a.number("regex-priority", math.MinInt32, math.MaxInt32); priority != nil {
		r.kong.RegexPriority = int32(*priority)
	}
	switch handling := a.get("path-handling"); handling {
	case "", "v0":
	case "v1":
		r.kong.PathHandling = handling
		a.findings.Add(report.Warnf(ReasonSettingIgnored, a.field("path-handling"), "v1 has no effect, except on a Kong that runs the traditional router").Fix("remove it"))
	default:
		a.ignore("path-handling", handling, "v0 or v1")
	}
	r.readProtocols(a, native)
	return r
}

var plainProtocols = map[string]string{"http": "http", "https": "https", "grpc": "grpc", "grpcs": "grpcs", "ws": "http", "wss": "https"}

func (r *routeSettings) readProtocols(a *annotations, native bool) {
	var protocols []string
	for _, written := range a.list("protocols") {
		if protocol := plainProtocols[strings.ToLower(written)]; protocol == "" {
			a.refuse("protocols", written, "http, https, grpc or grpcs, with commas between; other traffic needs a TCPIngress")
		} else if !slices.Contains(protocols, protocol) {
			protocols = append(protocols, protocol)
		}
	}
	status := http.StatusUpgradeRequired
	if text := a.values[forceSSLRedirect]; native && text != "" {
		if force, ok := parseFlag(text); !ok {
			a.close(report.Refusef(ReasonInvalidAnnotation, a.fieldOf(forceSSLRedirect), "%q is not valid, so its traffic is refused", text).Fix(`use "true" or "false"`))
		} else if force {
			protocols = []string{"https"}
			status = http.StatusFound
		}
	}
	switch text := a.get("https-redirect-status-code"); text {
	case "":
	case "301", "302", "307", "308", "426":
		status, _ = strconv.Atoi(text)
	default:
		a.ignore("https-redirect-status-code", text, "301, 302, 307, 308 or 426")
	}
	r.kong.Protocols = protocols
	if len(protocols) > 0 && !slices.Contains(protocols, "http") && !slices.Contains(protocols, "https") {
		r.grpc = &filterspec.RequireGRPC{TLS: !slices.Contains(protocols, "grpc")}
	}
	if len(protocols) > 0 && !slices.Contains(protocols, "http") && !slices.Contains(protocols, "grpc") {
		r.https = &filterspec.RequireHTTPS{Status: status}
	}
}

var rewritePart = regexp.MustCompile(`\\\$|\$\d+|[^\\$]+|.`)

// readRewrite reads a path in which $1 is a capture and \$ a dollar.
func readRewrite(a *annotations) (path routing.Template) {
	text := a.get("rewrite")
	valid := text == "" || text[0] == '/' && !strings.ContainsAny(text, "?# \t\r\n")
	for _, part := range rewritePart.FindAllString(text, -1) {
		switch {
		case part == `\$`:
			path = append(path, routing.TemplatePart{Text: "$"})
		case part == "$" || part == `\`:
			valid = false
		case part[0] == '$':
			path = append(path, routing.TemplatePart{Variable: routing.VarCapture, Text: part[1:]})
		default:
			path = append(path, routing.TemplatePart{Text: part})
		}
	}
	if !valid {
		a.refuse("rewrite", text, `a path that starts with /, with $1 for a capture and \$ for a dollar`)
		return nil
	}
	return path
}

// apply adds the plugins and filters to a policy that is the route's own.
func (r *routeSettings) apply(policy *routing.Policy, service *serviceSettings) {
	policy.Plugins = append(policy.Plugins, r.plugins...)
	if r.https != nil {
		policy.Filters = slices.Insert(policy.Filters, 0, routing.Filter(r.https))
	}
	if r.grpc != nil {
		policy.Filters = slices.Insert(policy.Filters, 0, routing.Filter(r.grpc))
	}
	if r.holdBody {
		policy.Filters = append(policy.Filters, &filterspec.BufferRequest{})
	}

	rewrite := filterspec.Rewrite{ForwardStripped: policy.Dialect == routing.Kong}
	switch {
	case r.rewrite != nil:
		rewrite.Path = &filterspec.PathChange{Full: r.rewrite}
	case r.stripPath && !service.grpc:
		rewrite.Path = &filterspec.PathChange{Prefix: new(""), Prepend: service.path}
	case service.path != "":
		rewrite.Path = &filterspec.PathChange{Prepend: service.path}
	}
	if !r.preserveHost {
		rewrite.EndpointHost = service.hostHeader == ""
		if !rewrite.EndpointHost {
			rewrite.Host = routing.Text(service.hostHeader)
		}
	}
	if rewrite.Path != nil || !r.preserveHost {
		policy.Filters = append(policy.Filters, &rewrite)
	}
}
