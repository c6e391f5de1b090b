package routes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// routeNamespaces lists, on a NetworkResource, the other namespaces whose routes lead to its Service.
const routeNamespaces = "signalbox.dev/route-namespaces"

var resourcesByService = &read.Index[nbv1alpha1.NetworkResource]{Keys: func(resource *nbv1alpha1.NetworkResource) []string {
	if owner := metav1.GetControllerOfNoCopy(resource); owner != nil && owner.Kind == "Service" {
		return []string{owner.Name}
	}
	return nil
}}

// ServiceInputs is what Resources reads.
type ServiceInputs struct {
	Resolver  Inputs
	Routes    Routes
	Resources read.Reader[nbv1alpha1.NetworkResource]
}

// ServiceChildren is what a route's backend gets.
type ServiceChildren struct {
	Resources []*nbv1alpha1.NetworkResource
	TakenOver []children.Edit[nbv1alpha1.NetworkResource]
}

// Resources gives a Service a NetworkResource on each router that an accepted route reaches it through.
func Resources(service *corev1.Service, in ServiceInputs) (result derive.Result[ServiceChildren]) {
	routers, namespaces, err := in.routersOf(types.NamespacedName{Namespace: service.Namespace, Name: service.Name})
	existing, readErr := in.Resources.Find(resourcesByService, service.Namespace, service.Name)
	if err != nil || readErr != nil {
		return derive.Release[ServiceChildren]()
	}
	names := map[nbv1alpha1.RouterReference]string{}
	for _, resource := range existing {
		names[resource.Spec.NetworkRouterRef] = resource.Name
		// A route that is out of view may still need it.
		for _, namespace := range strings.Fields(resource.Annotations[routeNamespaces]) {
			if router := resource.Spec.NetworkRouterRef; !in.Resolver.Settings.Watched.Has(namespace) {
				namespaces[router] = append(namespaces[router], namespace)
				result.Keep = append(result.Keep, resource.Name)
			}
		}
		if children.OwnedBy(resource, service) && slices.ContainsFunc(resource.OwnerReferences, isRoute) {
			result.Children.TakenOver = append(result.Children.TakenOver, children.Edit[nbv1alpha1.NetworkResource]{Of: resource, Adopt: true, Change: dropRouteOwners})
		}
	}
	if len(result.Children.TakenOver) > 0 {
		for _, resource := range existing {
			result.Keep = append(result.Keep, resource.Name)
		}
		return result
	}
	for _, router := range routers {
		if names[router] == "" {
			names[router] = service.Name + "-" + netbird.Digest(router.Namespace+"/"+router.Name, 8)
			if _, err := in.Resources.Get(service.Namespace, service.Name); err != nil && len(routers) == 1 {
				names[router] = service.Name
			}
		}
		result.Children.Resources = append(result.Children.Resources, &nbv1alpha1.NetworkResource{
			ObjectMeta: metav1.ObjectMeta{Name: names[router], Annotations: listing(namespaces[router])},
			Spec:       nbv1alpha1.NetworkResourceSpec{NetworkRouterRef: router, ServiceRef: corev1.LocalObjectReference{Name: service.Name}},
		})
	}
	return result
}

func listing(namespaces []string) map[string]string {
	if len(namespaces) == 0 {
		return nil
	}
	slices.Sort(namespaces)
	return map[string]string{routeNamespaces: strings.Join(slices.Compact(namespaces), " ")}
}

func isRoute(owner metav1.OwnerReference) bool {
	return owner.Kind == httpKind || owner.Kind == tcpKind
}

// dropRouteOwners undoes what NetBird's operator did, which would keep the object past its Service.
func dropRouteOwners(resource *nbv1alpha1.NetworkResource) {
	resource.OwnerReferences = slices.DeleteFunc(resource.OwnerReferences, isRoute)
}

// routersOf also gives, for each router, the other namespaces whose routes use it.
func (in ServiceInputs) routersOf(service types.NamespacedName) (routers []nbv1alpha1.RouterReference, namespaces map[nbv1alpha1.RouterReference][]string, err error) {
	namespaces = map[nbv1alpha1.RouterReference][]string{}
	all, err := in.Routes.to(service)
	for _, r := range all {
		v, err := in.Resolver.resolveRoute(r)
		if err != nil {
			return nil, nil, err
		}
		for _, a := range v.attachments {
			if a.fault != nil || !slices.ContainsFunc(v.usable, func(b backend) bool { return b.service == service }) {
				continue
			}
			if !slices.Contains(routers, a.router) {
				routers = append(routers, a.router)
			}
			if r.GetNamespace() != service.Namespace {
				namespaces[a.router] = append(namespaces[a.router], r.GetNamespace())
			}
		}
	}
	return routers, namespaces, err
}

// TCPEdits is what a TCPRoute gets. Its backends' Services make the NetworkResources.
type TCPEdits struct {
	Finalizer []children.Edit[gatewayv1.TCPRoute]

	resolution resolution
}

// ResolveTCP resolves a TCPRoute, and frees it of the finalizer of NetBird's operator.
func ResolveTCP(object *gatewayv1.TCPRoute, in Inputs) derive.Result[TCPEdits] {
	v, err := in.resolveRoute(fromTCP(object))
	if err != nil {
		return derive.Release[TCPEdits]()
	}
	return derive.Result[TCPEdits]{Findings: v.findings(), Children: TCPEdits{Finalizer: children.WithoutFinalizer(object, finalizerPrefix+"tcproute"), resolution: v}}
}

// TCPStatus has an entry for each of our Gateways that the route names.
func TCPStatus(object *gatewayv1.TCPRoute, outcome derive.Outcome[TCPEdits], _ struct{}) (status gatewayv1.TCPRouteStatus, ok bool) {
	status.Parents = outcome.Result.Children.resolution.entries(object, object.Status.Parents)
	return status, !outcome.Result.Released
}
