package routes

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/grants"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Inputs decides what becomes of a route.
type Inputs struct {
	Settings   *netbird.Settings
	Parents    Parents
	Namespaces read.Reader[corev1.Namespace]
	Services   read.Reader[corev1.Service]
	Grants     read.Reader[gatewayv1beta1.ReferenceGrant]
}

// attachment is a route's tie to one of our Gateways.
type attachment struct {
	ref    gatewayv1.ParentReference
	router nbv1alpha1.RouterReference
	// hostnames are published on the internet. Only the public class has any.
	hostnames []string
	// fault is nil if the route is accepted.
	fault *report.Finding
}

// resolution is what becomes of a route.
type resolution struct {
	attachments []attachment
	// usable are the backends that resolve, and unresolved is why the first of the others does not.
	usable     []backend
	unresolved *report.Finding
}

// resolveRoute fails if a read does, since that must not look like a route being detached.
func (in Inputs) resolveRoute(r *route) (v resolution, err error) {
	if err := in.checkInView(r); err != nil {
		return v, err
	}
	for _, ref := range r.parents {
		key, isGateway := gatewayOf(ref, r.GetNamespace())
		if !isGateway {
			continue
		}
		var e *parent
		gateway, err := in.Parents.Gateways.Get(key.Namespace, key.Name)
		if err == nil && gateway.DeletionTimestamp == nil {
			e, err = in.Parents.parent(gateway)
		}
		if ignoreNotFound(err) != nil {
			return v, err
		}
		if e == nil {
			continue
		}
		a, err := in.attach(r, ref, e)
		if err != nil {
			return v, err
		}
		v.attachments = append(v.attachments, a)
	}
	if len(v.attachments) == 0 {
		return v, nil
	}
	for _, b := range r.backends {
		fault, err := in.resolve(r, b)
		if err != nil {
			return v, err
		}
		v.unresolved = cmp.Or(v.unresolved, fault)
		if fault == nil {
			v.usable = append(v.usable, b)
		}
	}
	return v, nil
}

func (in Inputs) attach(r *route, ref gatewayv1.ParentReference, e *parent) (attachment, error) {
	a, gateway := attachment{ref: ref}, e.Namespace+"/"+e.Name
	if fault := cmp.Or(e.invalid, e.unrouted); fault != nil {
		a.fault = refusal("NoMatchingParent", "spec.parentRefs", "see its status", "the Gateway %s cannot take routes", gateway)
		return a, nil
	}
	listener := e.Spec.Listeners[0]
	a.router = nbv1alpha1.RouterReference{Namespace: e.router.Namespace, Name: e.router.Name}
	allowed, err := in.allows(e.Gateway, r)
	switch {
	case ref.SectionName != nil && *ref.SectionName != listener.Name || ref.Port != nil && *ref.Port != listener.Port:
		a.fault = refusal("NoMatchingParent", "spec.parentRefs", "remove sectionName and port", "the Gateway %s has no such listener", gateway)
	case !allowed:
		a.fault = refusal("NotAllowedByListeners", "spec.parentRefs", "widen allowedRoutes on its listener", "the Gateway %s takes no %s from the namespace %s", gateway, r.kind, r.GetNamespace())
	case r.unsupported != nil:
		a.fault = r.unsupported
	case r.kind == httpKind && e.Spec.GatewayClassName == publicClass:
		a.hostnames, a.fault = published(r.hostnames, valueOr(listener.Hostname, ""))
	}
	return a, err
}

func (in Inputs) allows(gateway *gatewayv1.Gateway, r *route) (bool, error) {
	allowed := cmp.Or(gateway.Spec.Listeners[0].AllowedRoutes, &gatewayv1.AllowedRoutes{})
	if len(allowed.Kinds) > 0 && !slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool {
		return k.Kind == r.kind && valueOr(k.Group, gatewayv1.GroupName) == gatewayv1.GroupName
	}) {
		return false, nil
	}
	switch namespaces := cmp.Or(allowed.Namespaces, &gatewayv1.RouteNamespaces{}); valueOr(namespaces.From, "Same") {
	case "All":
		return true, nil
	case "Same":
		return gateway.Namespace == r.GetNamespace(), nil
	case "Selector":
		namespace, err := in.Namespaces.Get("", r.GetNamespace())
		selector, invalid := metav1.LabelSelectorAsSelector(namespaces.Selector)
		return err == nil && invalid == nil && selector.Matches(labels.Set(namespace.Labels)), ignoreNotFound(err)
	}
	return false, nil
}

// published returns the route's hostnames that the listener's covers.
func published(hostnames []gatewayv1.Hostname, listener string) (names []string, fault *report.Finding) {
	if len(hostnames) == 0 || slices.ContainsFunc(hostnames, func(name gatewayv1.Hostname) bool { return name[0] == '*' }) {
		return nil, refusal(unsupportedValue, "spec.hostnames", "list each one, with no wildcard", "NetBird publishes only exact hostnames")
	}
	suffix, wildcard := strings.CutPrefix(listener, "*")
	for _, name := range hostnames {
		if listener == "" || string(name) == listener || wildcard && strings.HasSuffix(string(name), suffix) {
			names = append(names, string(name))
		}
	}
	if len(names) == 0 {
		fault = refusal("NoMatchingListenerHostname", "spec.hostnames", "use one that it covers", "the listener takes only %s", listener)
	}
	return names, fault
}

func (in Inputs) resolve(r *route, b backend) (*report.Finding, error) {
	if valueOr(b.Group, "") != "" || valueOr(b.Kind, "Service") != "Service" || b.Port == nil {
		return refusal("InvalidKind", b.field, "name a Service and its port", "this is not a Service"), nil
	}
	from := report.ID{Group: gatewayv1.GroupName, Kind: string(r.kind), Namespace: r.GetNamespace()}
	if allowed, err := grants.Allow(in.Grants, from, report.ID{Kind: "Service", Namespace: b.service.Namespace, Name: b.service.Name}); !allowed {
		return refusal("RefNotPermitted", b.field, "add a ReferenceGrant there", "the Service %s is in another namespace", b.service), err
	}
	service, err := in.Services.Get(b.service.Namespace, b.service.Name)
	if _, ok := netbird.ClusterAddress(service); !ok || !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == *b.Port }) {
		return refusal("BackendNotFound", b.field, "create it, or correct the reference", "there is no ClusterIP Service %s with an address and port %d", b.service, *b.Port), ignoreNotFound(err)
	}
	return nil, nil
}

func (v resolution) findings() report.Findings {
	all := findings(v.unresolved)
	for _, a := range v.attachments {
		all.Add(findings(a.fault)...)
	}
	return all
}

// entries returns a route's status.parents, in their order, with other controllers' as they are.
func (v resolution) entries(object metav1.Object, current []gatewayv1.RouteParentStatus) []gatewayv1.RouteParentStatus {
	about := func(entry gatewayv1.RouteParentStatus, a attachment) bool {
		return entry.ControllerName == controllerName && equality.Semantic.DeepEqual(entry.ParentRef, a.ref)
	}
	entries := []gatewayv1.RouteParentStatus{} // The field is required.
	for _, entry := range current {
		if entry.ControllerName != controllerName || slices.ContainsFunc(v.attachments, func(a attachment) bool { return about(entry, a) }) {
			entries = append(entries, *entry.DeepCopy())
		}
	}
	for _, a := range v.attachments {
		at := slices.IndexFunc(entries, func(entry gatewayv1.RouteParentStatus) bool { return about(entry, a) })
		if at < 0 {
			at, entries = len(entries), append(entries, gatewayv1.RouteParentStatus{ParentRef: a.ref, ControllerName: controllerName})
		}
		setCondition(&entries[at].Conditions, accepted, object, a.fault)
		setCondition(&entries[at].Conditions, resolvedRefs, object, v.unresolved)
	}
	return entries
}
