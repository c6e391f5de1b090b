package gateway

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

const defaultCORSMaxAge = 5

// filters translates the filters of a rule or of a backendRef, and adds those that name a Kong plugin to plugins.
// Plugins run together, in Kong's order, where the first is written. beforePlugins counts the filters ahead of that one.
func (r *rule) filters(specs []gatewayv1.HTTPRouteFilter, field string, plugins *[]routing.Plugin) (filters []routing.Filter, beforePlugins int) {
	firstPlugin := slices.IndexFunc(specs, isExtension)
	var (
		redirect routing.Filter
		rewrites bool
	)
	for i := range specs {
		if i == firstPlugin {
			beforePlugins = len(filters)
		}
		switch spec, field := &specs[i], indexed(field, i); {
		case spec.Type == gatewayv1.HTTPRouteFilterRequestHeaderModifier && spec.RequestHeaderModifier != nil:
			filters = append(filters, &filterspec.RequestHeaders{HeaderChanges: headerChanges(spec.RequestHeaderModifier)})
		case spec.Type == gatewayv1.HTTPRouteFilterResponseHeaderModifier && spec.ResponseHeaderModifier != nil:
			filters = append(filters, &filterspec.ResponseHeaders{HeaderChanges: headerChanges(spec.ResponseHeaderModifier)})
		case spec.Type == gatewayv1.HTTPRouteFilterRequestRedirect && spec.RequestRedirect != nil:
			redirect = r.redirect(spec.RequestRedirect, field+".requestRedirect")
		case spec.Type == gatewayv1.HTTPRouteFilterURLRewrite && spec.URLRewrite != nil:
			filters, rewrites = append(filters, r.rewrite(spec.URLRewrite, field+".urlRewrite")), true
		case spec.Type == gatewayv1.HTTPRouteFilterRequestMirror && spec.RequestMirror != nil:
			// A broken mirror is reported, and leaves the request itself alone.
			if to := r.resolve(&spec.RequestMirror.BackendRef, field+".requestMirror.backendRef", false).Backend; to.FailStatus == 0 {
				filters = append(filters, &filterspec.Mirror{Backend: to, Share: mirroredShare(spec.RequestMirror)})
			}
		case spec.Type == gatewayv1.HTTPRouteFilterCORS && spec.CORS != nil:
			filters = append(filters, cors(spec.CORS))
		case spec.Type == gatewayv1.HTTPRouteFilterExtensionRef && spec.ExtensionRef != nil:
			r.extension(spec.ExtensionRef, field+".extensionRef", plugins)
		case spec.Type == gatewayv1.HTTPRouteFilterExternalAuth && spec.ExternalAuth != nil:
			filters = append(filters, r.externalAuth(spec.ExternalAuth, field+".externalAuth"))
		default:
			r.fail(unsupported(field, "the filter %q is unknown or lacks its settings", spec.Type).Fix("correct it"))
		}
	}
	if redirect == nil {
		return filters, beforePlugins
	}
	if rewrites {
		r.fail(layout.Faultf(gatewayv1.RouteReasonIncompatibleFilters, field, "RequestRedirect and URLRewrite exclude each other").Fix("keep one"))
	}
	// Last, so that the other filters apply to its answer wherever they stand.
	return append(filters, redirect), beforePlugins
}

// isExtension is true of a filter that names a plugin.
func isExtension(spec gatewayv1.HTTPRouteFilter) bool {
	return spec.Type == gatewayv1.HTTPRouteFilterExtensionRef && !namesPolicy(spec.ExtensionRef)
}

func namesPolicy(ref *gatewayv1.LocalObjectReference) bool {
	return ref != nil && ref.Group == v1alpha1.GroupName && ref.Kind == v1alpha1.RoutePolicyKind
}

// onlyBackendsHaveExtensions is true if a rule's own filters all come before the first plugin that it names.
func onlyBackendsHaveExtensions(spec *gatewayv1.HTTPRouteRule) bool {
	if slices.ContainsFunc(spec.Filters, isExtension) {
		return false
	}
	return slices.ContainsFunc(spec.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool {
		return slices.ContainsFunc(ref.Filters, isExtension)
	})
}

func (r *rule) extension(ref *gatewayv1.LocalObjectReference, field string, plugins *[]routing.Plugin) {
	if namesPolicy(ref) {
		r.addNamedPolicy(string(ref.Name), field)
		return
	}
	if ref.Group != kongv1.GroupName || ref.Kind != "KongPlugin" {
		unknown := layout.Faultf(gatewayv1.RouteReasonInvalidKind, field, "the kind %s.%s cannot be a filter, so the rule's requests fail", ref.Kind, ref.Group).
			Fix("name a RoutePolicy or a KongPlugin, or remove the filter")
		r.broken = true
		r.reportUnresolved(unknown)
		return
	}
	for _, plugin := range r.pluginsOf(map[string]string{pluginsAnnotation: string(ref.Name)}, field) {
		if !slices.ContainsFunc(*plugins, func(p routing.Plugin) bool { return p.Ref == plugin.Ref }) {
			*plugins = append(*plugins, plugin)
		}
	}
}

func headerChanges(spec *gatewayv1.HTTPHeaderFilter) filterspec.HeaderChanges {
	changes := filterspec.HeaderChanges{Set: headers(spec.Set), Add: headers(spec.Add)}
	for _, name := range spec.Remove {
		changes.Remove = append(changes.Remove, http.CanonicalHeaderKey(name))
	}
	return changes
}

// headers keeps the first entry for each name.
func headers(specs []gatewayv1.HTTPHeader) (list []filterspec.Header) {
	for _, spec := range specs {
		name := http.CanonicalHeaderKey(string(spec.Name))
		if !slices.ContainsFunc(list, func(h filterspec.Header) bool { return h.Name == name }) {
			list = append(list, filterspec.Header{Name: name, Value: spec.Value})
		}
	}
	return list
}

func (r *rule) redirect(spec *gatewayv1.HTTPRequestRedirectFilter, field string) *filterspec.Redirect {
	redirect := &filterspec.Redirect{
		Status: ptr.Deref(spec.StatusCode, http.StatusFound), Scheme: ptr.Deref(spec.Scheme, ""),
		Host: string(ptr.Deref(spec.Hostname, "")), Port: ptr.Deref(spec.Port, 0), Path: r.pathChange(spec.Path, field+".path"),
	}
	if !slices.Contains([]string{"", "http", "https"}, redirect.Scheme) {
		r.fail(unsupported(field+".scheme", "%q is not supported", redirect.Scheme).Fix("use http or https"))
	}
	if !slices.Contains([]int{301, 302, 303, 307, 308}, redirect.Status) {
		r.fail(unsupported(field+".statusCode", "%d is not a redirect", redirect.Status).Fix("use 301, 302, 303, 307 or 308"))
	}
	return redirect
}

func (r *rule) rewrite(spec *gatewayv1.HTTPURLRewriteFilter, field string) *filterspec.Rewrite {
	rewrite := &filterspec.Rewrite{Path: r.pathChange(spec.Path, field+".path")}
	if spec.Hostname != nil {
		rewrite.Host = routing.Text(string(*spec.Hostname))
	}
	return rewrite
}

func (r *rule) pathChange(spec *gatewayv1.HTTPPathModifier, field string) *filterspec.PathChange {
	switch {
	case spec == nil:
		return nil
	case spec.Type == gatewayv1.FullPathHTTPPathModifier && spec.ReplaceFullPath != nil:
		return &filterspec.PathChange{Full: routing.Text(cmp.Or(*spec.ReplaceFullPath, "/"))}
	case spec.Type != gatewayv1.PrefixMatchHTTPPathModifier || spec.ReplacePrefixMatch == nil:
		r.fail(unsupported(field, "the type %q is unknown or lacks its value", spec.Type).Fix("use ReplaceFullPath or ReplacePrefixMatch"))
	case slices.ContainsFunc(r.routes, func(route routing.Route) bool { return route.Match.Path.Type != routing.PathPrefix }):
		r.fail(unsupported(field, "ReplacePrefixMatch works only on matches of type PathPrefix").Fix("change the match, or use ReplaceFullPath"))
	}
	return &filterspec.PathChange{Prefix: spec.ReplacePrefixMatch}
}

func mirroredShare(spec *gatewayv1.HTTPRequestMirrorFilter) float64 {
	share := float64(ptr.Deref(spec.Percent, 100)) / 100
	if fraction := spec.Fraction; fraction != nil {
		share = float64(fraction.Numerator) / float64(max(1, ptr.Deref(fraction.Denominator, 100)))
	}
	return min(max(share, 0), 1)
}

func cors(spec *gatewayv1.HTTPCORSFilter) *filterspec.CORS {
	filter := &filterspec.CORS{
		Methods: joined(spec.AllowMethods), Headers: joined(spec.AllowHeaders), Expose: joined(spec.ExposeHeaders),
		MaxAge: int(cmp.Or(spec.MaxAge, defaultCORSMaxAge)), Credentials: ptr.Deref(spec.AllowCredentials, false),
	}
	for _, origin := range spec.AllowOrigins {
		if origin == "*" {
			filter.AnyOrigin = true
		} else {
			filter.Origins = append(filter.Origins, originPattern(string(origin)))
		}
	}
	return filter
}

// originPattern lets a star stand for any labels of the host, and a scheme's own port be left out.
func originPattern(origin string) *regexp.Regexp {
	port := ""
	for scheme, usual := range map[string]string{"http://": ":80", "https://": ":443"} {
		if rest, ok := strings.CutPrefix(origin, scheme); ok && !strings.Contains(strings.TrimSuffix(rest, usual), ":") {
			origin, port = strings.TrimSuffix(origin, usual), "(?:"+usual+")?"
		}
	}
	return regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(origin, "")), `\*`, `[a-z0-9._-]+`) + port + "$")
}

func joined[T ~string](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
		if value == "*" {
			return "*"
		}
	}
	return strings.Join(texts, ", ")
}
