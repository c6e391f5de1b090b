package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// externalAuth closes the rule if the server cannot be asked.
func (r *rule) externalAuth(spec *gatewayv1.HTTPExternalAuthFilter, field string) *filterspec.AuthService {
	auth := &filterspec.AuthService{Backend: r.resolve(&spec.BackendRef, field+".backendRef", false).Backend}
	auth.Backend.Balancing, auth.Backend.RetryBudget = nil, nil
	if auth.Backend.FailStatus != 0 {
		r.closed = cmp.Or(r.closed, field+": its server cannot be reached")
	}
	if spec.ForwardBody != nil {
		auth.MaxBody = int(spec.ForwardBody.MaxSize)
	}
	switch spec.ExternalAuthProtocol {
	case gatewayv1.HTTPRouteExternalAuthGRPCProtocol:
		auth.GRPC, auth.Backend.Protocol = true, routing.HTTP2
		if settings := spec.GRPCAuthConfig; settings != nil {
			auth.RequestHeaders = r.headerNames(settings.AllowedRequestHeaders, field+".grpc.allowedHeaders")
		}
	case gatewayv1.HTTPRouteExternalAuthHTTPProtocol:
		if settings := spec.HTTPAuthConfig; settings != nil {
			auth.PathPrefix = r.authPath(settings.Path, field+".http.path")
			auth.RequestHeaders = r.headerNames(settings.AllowedRequestHeaders, field+".http.allowedHeaders")
			auth.ResponseHeaders = r.headerNames(settings.AllowedResponseHeaders, field+".http.allowedResponseHeaders")
		}
	default:
		r.fail(unsupported(field+".protocol", "%q is not supported", spec.ExternalAuthProtocol).Fix("use HTTP or GRPC"))
	}
	return auth
}

func (r *rule) authPath(written, field string) string {
	path := "/" + strings.TrimPrefix(written, "/")
	if _, raw, err := routing.CleanPath(path); err != nil || raw != path {
		r.fail(unsupported(field, "%q is not a plain path", written).Fix("remove its dot segments, query and spaces"))
	}
	return strings.TrimSuffix(path, "/")
}

func (r *rule) headerNames(written []string, field string) (names []string) {
	for _, name := range written {
		if !httpguts.ValidHeaderFieldName(name) {
			r.fail(unsupported(field, "%q is not a header's name", name).Fix("correct it"))
		}
		names = append(names, http.CanonicalHeaderKey(name))
	}
	return names
}
