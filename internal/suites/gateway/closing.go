package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/read"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// closeIfUnguarded closes all that a route serves if it, or one of its Gateways, has a guard that is not carried out there.
func (t *translation) closeIfUnguarded(meta *metav1.ObjectMeta, gateways []types.NamespacedName) {
	finding := cmp.Or(t.tooCostly, misplaced.OnRoute(t.key.Kind, meta.Annotations))
	for _, name := range gateways {
		finding = cmp.Or(finding, t.guardOnGateway(name))
	}
	if finding == nil {
		return
	}
	t.reportUnresolved(&fault{Reason: finding.Reason, Finding: *finding})
	for i := range t.Routes {
		t.Routes[i].Closed = cmp.Or(t.Routes[i].Closed, finding.String())
	}
	for i := range t.Streams {
		t.Streams[i].Closed = cmp.Or(t.Streams[i].Closed, finding.String())
	}
}

// guardOnGateway is shared, so that a change to a Gateway wakes its routes only if the answer changes.
func (t *translation) guardOnGateway(name types.NamespacedName) *report.Finding {
	type key types.NamespacedName
	return read.Shared(t.in.Parents.Memo, key(name), t.in.Parents.Gateways, func(name key, gateways read.Reader[gatewayv1.Gateway]) *report.Finding {
		gateway, err := gateways.Get(name.Namespace, name.Name)
		if err != nil {
			return nil // Nothing is attached to it then.
		}
		id := report.ID{Kind: "Gateway", Namespace: name.Namespace, Name: name.Name}
		if strings.TrimSpace(gateway.Annotations[pluginsAnnotation]) != "" {
			return new(report.Refusef(misplaced.ReasonMisplacedGuard, "spec.parentRefs", "%s names plugins, which do not run on a Gateway, so its routes are closed", id).
				Fix("move %s to its routes", pluginsAnnotation))
		}
		return misplaced.OnOther(id, gateway.Annotations, "spec.parentRefs")
	})
}

// compileAhead has a route's expressions compiled off the writer. It reports whether the translation may go on.
func (t *translation) compileAhead(meta *metav1.ObjectMeta, expressions []string) bool {
	if len(expressions) == 0 {
		return true
	}
	owner := report.Object{
		ID:      report.ID{Group: gatewayv1.GroupName, Kind: t.key.Kind, Namespace: meta.Namespace, Name: meta.Name},
		Created: meta.CreationTimestamp.Time,
	}
	item := costly.Item{Source: costly.PathsOf(expressions, routing.RegexOptions{Whole: true}), Field: "spec.rules"}
	outcome := t.in.Costly.Prepare(owner, gatewayv1.GroupName, []costly.Item{item})
	t.tooCostly = outcome.Refusal
	return !outcome.Pending
}

// isExpression takes the type of any match.
func isExpression[T ~string](kind *T) bool {
	return string(ptr.Deref(kind, "")) == string(gatewayv1.PathMatchRegularExpression)
}

func httpExpressions(rules []gatewayv1.HTTPRouteRule) (expressions []string) {
	for _, rule := range rules {
		for _, match := range rule.Matches {
			if match.Path != nil && isExpression(match.Path.Type) {
				expressions = append(expressions, ptr.Deref(match.Path.Value, "/"))
			}
			for _, header := range match.Headers {
				if isExpression(header.Type) {
					expressions = append(expressions, header.Value)
				}
			}
			for _, parameter := range match.QueryParams {
				if isExpression(parameter.Type) {
					expressions = append(expressions, parameter.Value)
				}
			}
		}
	}
	return expressions
}

func grpcExpressions(rules []gatewayv1.GRPCRouteRule) (expressions []string) {
	for _, rule := range rules {
		for _, match := range rule.Matches {
			if match.Method != nil && isExpression(match.Method.Type) {
				expressions = append(expressions, ptr.Deref(match.Method.Service, ""), ptr.Deref(match.Method.Method, ""))
			}
			for _, header := range match.Headers {
				if isExpression(header.Type) {
					expressions = append(expressions, header.Value)
				}
			}
		}
	}
	return expressions
}

// withoutExpressions widens a match to all that it may have meant, so that a closed route keeps its claim.
func withoutExpressions(spec *gatewayv1.HTTPRouteMatch) *gatewayv1.HTTPRouteMatch {
	wider := spec.DeepCopy()
	if wider.Path != nil && isExpression(wider.Path.Type) {
		start := routing.PlainStart(ptr.Deref(wider.Path.Value, "/"))
		folder := start[:strings.LastIndexByte(start, '/')+1]
		wider.Path = &gatewayv1.HTTPPathMatch{Value: new(cmp.Or(folder, "/"))}
	}
	wider.Headers = slices.DeleteFunc(wider.Headers, func(m gatewayv1.HTTPHeaderMatch) bool { return isExpression(m.Type) })
	wider.QueryParams = slices.DeleteFunc(wider.QueryParams, func(m gatewayv1.HTTPQueryParamMatch) bool { return isExpression(m.Type) })
	return wider
}

func grpcWithoutExpressions(spec *gatewayv1.GRPCRouteMatch) *gatewayv1.GRPCRouteMatch {
	wider := spec.DeepCopy()
	if wider.Method != nil && isExpression(wider.Method.Type) {
		wider.Method = nil
	}
	wider.Headers = slices.DeleteFunc(wider.Headers, func(m gatewayv1.GRPCHeaderMatch) bool { return isExpression(m.Type) })
	return wider
}
