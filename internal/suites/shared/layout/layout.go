// Package layout works out which listeners a Gateway has, its ListenerSets'
// included. The suites gateway and gateway-services both follow it, so they
// agree without reading each other's status.
package layout

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// Controller is the controllerName of the GatewayClasses that are served, unless the installation has a name.
	Controller = "signalbox.dev/gateway-controller"
	// assumedClass is taken to be ours when manifests are checked without their GatewayClass.
	assumedClass = "signalbox"
)

// The kinds that have listeners.
const (
	GatewayKind     = "Gateway"
	ListenerSetKind = "ListenerSet"
)

// Settings are shared by both suites.
type Settings struct {
	Installation installation.Name
	// Namespace holds the Gateways' Services.
	Namespace string
	// Offline is true when objects come from files, so that no Service is to be expected.
	Offline bool
	// Sharing are the namespaces whose Gateways may share the address of the Ingresses.
	Sharing tenancy.Trusted
}

// MayShare reports whether the namespace's Gateways may share the address of the Ingresses.
func (s Settings) MayShare(namespace string) bool {
	return s.Sharing.All() || slices.Contains(s.Sharing, namespace)
}

// Controller is the controllerName of this installation's GatewayClasses.
func (s Settings) Controller() gatewayv1.GatewayController {
	return gatewayv1.GatewayController(s.Installation.Controller(Controller))
}

// Inputs is what laying out a Gateway reads.
type Inputs struct {
	Settings   Settings
	Classes    read.Reader[gatewayv1.GatewayClass]
	Sets       read.Reader[gatewayv1.ListenerSet]
	Namespaces read.Reader[corev1.Namespace]
	Parameters read.Reader[v1alpha1.GatewayParameters]
	Policies   read.Reader[v1alpha1.ListenerPolicy]
}

// Fault is why a condition does not hold.
type Fault struct {
	// Reason is the condition's. The finding's differs where another suite has a word for the same thing.
	Reason  string
	Finding report.Finding
}

// Faultf builds a Fault whose finding is a Refusal.
func Faultf[R ~string](reason R, field, format string, args ...any) *Fault {
	return &Fault{string(reason), report.Refusef(string(reason), field, format, args...)}
}

// Fix gives the fault its remedy.
func (f *Fault) Fix(format string, args ...any) *Fault {
	f.Finding = f.Finding.Fix(format, args...)
	return f
}

// Key names a Gateway or a ListenerSet.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

// Parent is a Gateway or a ListenerSet, with its own listeners.
type Parent struct {
	Key     Key
	Gateway types.NamespacedName
	// Refused is set if the object is not accepted, whatever its listeners are.
	Refused   *Fault
	Listeners []*Listener
	// Shared is true if the Gateway asks for the address of the Ingresses.
	Shared        bool
	Compatibility Compatibility
}

// Layout is a Gateway with the ListenerSets that name it.
type Layout struct {
	// Parents start with the Gateway, and are in order of precedence.
	Parents []*Parent
	// Unsure is true if something that could add listeners cannot be read.
	Unsure bool
	// Service is what the parameters say of the Gateway's Service.
	Service v1alpha1.ServiceParameters
}

// Class returns the Gateway's class if that is ours, and otherwise nil with any error in reading it.
func (in Inputs) Class(gateway *gatewayv1.Gateway) (*gatewayv1.GatewayClass, error) {
	class, err := in.Classes.Get("", string(gateway.Spec.GatewayClassName))
	assumed := string(gateway.Spec.GatewayClassName) == in.Settings.Installation.Qualify(assumedClass)
	switch {
	case errors.Is(err, read.ErrNotFound) && in.Settings.Offline && assumed:
		return &gatewayv1.GatewayClass{}, nil
	case err != nil || class.Spec.ControllerName != in.Settings.Controller():
		return nil, err
	default:
		return class, nil
	}
}

// GatewayOf returns the Gateway that a ListenerSet names. It is zero for another kind of parent.
func GatewayOf(set *gatewayv1.ListenerSet) types.NamespacedName {
	ref := set.Spec.ParentRef
	if ptr.Deref(ref.Group, gatewayv1.GroupName) != gatewayv1.GroupName || ptr.Deref(ref.Kind, GatewayKind) != GatewayKind {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), set.Namespace), Name: string(ref.Name)}
}

var setsOfGateway = &read.Index[gatewayv1.ListenerSet]{Keys: func(set *gatewayv1.ListenerSet) []string {
	return []string{GatewayOf(set).String()}
}}

// Of lays out a Gateway. It returns nil for one that is not ours.
func (in Inputs) Of(gateway *gatewayv1.Gateway) *Layout {
	class, _ := in.Class(gateway)
	if class == nil {
		return nil
	}
	name := types.NamespacedName{Namespace: gateway.Namespace, Name: gateway.Name}
	parameters, refused := in.parametersOf(gateway, class)
	own := &Parent{
		Key: Key{GatewayKind, name.Namespace, name.Name}, Gateway: name, Refused: cmp.Or(refused, in.refuseAddresses(gateway)),
		Shared: SharesAddress(gateway), Compatibility: parameters.compatibility,
	}
	for i := range gateway.Spec.Listeners {
		own.add(&gateway.Spec.Listeners[i])
	}
	sets, err := in.Sets.Find(setsOfGateway, "", name.String())
	l := &Layout{Parents: []*Parent{own}, Unsure: err != nil, Service: parameters.service}
	slices.SortFunc(sets, func(a, b *gatewayv1.ListenerSet) int { return CompareAge(a, b) })
	for _, set := range sets {
		parent := &Parent{Key: Key{ListenerSetKind, set.Namespace, set.Name}, Gateway: name, Shared: own.Shared, Compatibility: own.Compatibility}
		l.Parents = append(l.Parents, parent)
		allowed, err := in.allowsListeners(gateway, set.Namespace)
		l.Unsure = l.Unsure || err != nil
		switch {
		case !allowed:
			parent.Refused = Faultf(gatewayv1.ListenerSetReasonNotAllowed, "spec.parentRef", "%s takes no ListenerSets from namespace %s", own.Key, set.Namespace).
				Fix("have its owner allow them in spec.allowedListeners")
		case own.Refused != nil:
			parent.Refused = Faultf(gatewayv1.ListenerSetReasonParentNotAccepted, "spec.parentRef", "%s is not accepted", own.Key).Fix("see its status")
		default:
			for i := range set.Spec.Listeners {
				parent.add((*gatewayv1.Listener)(&set.Spec.Listeners[i]))
			}
		}
	}
	l.settleConflicts()
	in.applyPolicies(l)
	l.noteOverlaps()
	return l
}

// CompareAge orders the oldest object first, then by namespace and name.
func CompareAge(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

func (in Inputs) allowsListeners(gateway *gatewayv1.Gateway, namespace string) (bool, error) {
	allowed := gateway.Spec.AllowedListeners
	if allowed == nil || allowed.Namespaces == nil {
		return false, nil
	}
	return in.selects(ptr.Deref(allowed.Namespaces.From, gatewayv1.NamespacesFromNone), allowed.Namespaces.Selector, gateway.Namespace, namespace)
}

// AllowsRoutes reports whether a listener of the parent takes routes from a namespace.
func (in Inputs) AllowsRoutes(parent *Parent, listener *Listener, namespace string) bool {
	allowed, _ := in.selects(ptr.Deref(listener.namespaces.From, gatewayv1.NamespacesFromSame), listener.namespaces.Selector, parent.Key.Namespace, namespace)
	return allowed
}

// selects is false, with an error, if the namespace's labels matter and cannot be read.
func (in Inputs) selects(from gatewayv1.FromNamespaces, selector *metav1.LabelSelector, own, namespace string) (bool, error) {
	if from != gatewayv1.NamespacesFromSelector {
		return from == gatewayv1.NamespacesFromAll || from == gatewayv1.NamespacesFromSame && namespace == own, nil
	}
	compiled, invalid := metav1.LabelSelectorAsSelector(selector)
	if invalid != nil {
		compiled = labels.Nothing()
	}
	// The API server adds this label, and files lack it.
	known := labels.Set{corev1.LabelMetadataName: namespace}
	if object, err := in.Namespaces.Get("", namespace); err == nil {
		known = labels.Merge(object.Labels, known)
	} else if !errors.Is(err, read.ErrNotFound) || !in.Settings.Offline {
		return false, err
	}
	return compiled.Matches(known), nil
}
