// Package routes carries out the Gateway API objects of NetBird's two classes.
package routes

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	controllerName = "gateway.netbird.io/controller"
	routerProtocol = "gateway.netbird.io/NetworkRouter"
	publicClass    = "netbird-public"
	privateClass   = "netbird-private"

	finalizerPrefix = "finalizers.netbird.io/"

	accepted, programmed, resolvedRefs = "Accepted", "Programmed", "ResolvedRefs"
)

var gatewaysByClass = &read.Index[gatewayv1.Gateway]{Keys: func(g *gatewayv1.Gateway) []string { return []string{string(g.Spec.GatewayClassName)} }}

// setCondition makes a condition true, or false for the fault's reason.
func setCondition(conditions *[]metav1.Condition, kind string, object metav1.Object, fault *report.Finding) {
	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: object.GetGeneration(), LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if fault != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, fault.Reason, fault.String()
	}
	meta.SetStatusCondition(conditions, condition)
}

func refusal(reason, field, remedy, format string, args ...any) *report.Finding {
	return new(report.Refusef(reason, field, format, args...).Fix("%s", remedy))
}

func findings(faults ...*report.Finding) (all report.Findings) {
	for _, fault := range faults {
		if fault != nil {
			all.Add(*fault)
		}
	}
	return all
}

// OurClass reports whether a GatewayClass names NetBird's controller.
func OurClass(class *gatewayv1.GatewayClass, _ struct{}) bool {
	return class.Spec.ControllerName == controllerName
}

func classFault(class *gatewayv1.GatewayClass) *report.Finding {
	if class.Name != publicClass && class.Name != privateClass || class.Spec.ParametersRef != nil {
		return refusal("InvalidParameters", "", "name it "+publicClass+" or "+privateClass+", with no parametersRef", "the GatewayClass %s is not one of NetBird's two", class.Name)
	}
	return nil
}

// ClassInputs is what HoldClass reads.
type ClassInputs struct {
	Gateways read.Reader[gatewayv1.Gateway]
}

// ClassEdits is what a GatewayClass gets.
type ClassEdits struct {
	Finalizer []children.Edit[gatewayv1.GatewayClass]
}

// HoldClass keeps a GatewayClass for as long as it has Gateways.
func HoldClass(class *gatewayv1.GatewayClass, in ClassInputs) derive.Result[ClassEdits] {
	result := derive.Result[ClassEdits]{Findings: findings(classFault(class))}
	if gateways, err := in.Gateways.Find(gatewaysByClass, "", class.Name); len(gateways) > 0 {
		result.Children.Finalizer = children.WithFinalizer(class, finalizerPrefix+"gatewayclass")
	} else if err == nil {
		result.Children.Finalizer = children.WithoutFinalizer(class, finalizerPrefix+"gatewayclass")
	}
	return result
}

// ClassStatus accepts the two classes.
func ClassStatus(class *gatewayv1.GatewayClass, _ derive.Outcome[ClassEdits], _ struct{}) (gatewayv1.GatewayClassStatus, bool) {
	status := *class.Status.DeepCopy()
	setCondition(&status.Conditions, accepted, class, classFault(class))
	return status, true
}

// Parents finds the Gateways of NetBird's classes, and their routers.
type Parents struct {
	Classes  read.Reader[gatewayv1.GatewayClass]
	Gateways read.Reader[gatewayv1.Gateway]
	Routers  read.Reader[nbv1alpha1.NetworkRouter]
}

// parent is one of those Gateways. It has a router unless it has a fault.
type parent struct {
	*gatewayv1.Gateway
	router *nbv1alpha1.NetworkRouter
	// invalid is a fault in the Gateway itself, and unrouted the lack of its router.
	invalid, unrouted *report.Finding
}

// parent returns nil for a Gateway that is not ours.
func (in Parents) parent(gateway *gatewayv1.Gateway) (*parent, error) {
	class, err := in.Classes.Get("", string(gateway.Spec.GatewayClassName))
	if err != nil || !OurClass(class, struct{}{}) {
		return nil, ignoreNotFound(err)
	}
	e := &parent{Gateway: gateway, invalid: classFault(class)}
	if listeners := gateway.Spec.Listeners; e.invalid == nil && (len(listeners) != 1 || listeners[0].Protocol != routerProtocol) {
		e.invalid = refusal("ListenersNotValid", "spec.listeners", "keep one, named like a NetworkRouter in this namespace", "there must be exactly one listener, of protocol %s", routerProtocol)
	}
	if e.invalid != nil {
		return e, nil
	}
	name := string(gateway.Spec.Listeners[0].Name)
	e.router, err = in.Routers.Get(gateway.Namespace, name)
	if err != nil || e.router.DeletionTimestamp != nil {
		e.router, e.unrouted = nil, refusal("Pending", "spec.listeners[0].name", "create it", "there is no NetworkRouter %s/%s", gateway.Namespace, name)
	}
	return e, ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, read.ErrNotFound) {
		return nil
	}
	return err
}

// GatewayInputs is what HoldGateway reads.
type GatewayInputs struct {
	Parents Parents
	Routes  Routes
}

// GatewayEdits is what a Gateway gets.
type GatewayEdits struct {
	Finalizer []children.Edit[gatewayv1.Gateway]

	parent   *parent
	attached int32
}

// HoldGateway keeps a deleted Gateway until its routes, of either kind, have let go of it.
func HoldGateway(gateway *gatewayv1.Gateway, in GatewayInputs) (result derive.Result[GatewayEdits]) {
	const finalizer = finalizerPrefix + "gateway"
	e, err := in.Parents.parent(gateway)
	if e == nil && !slices.Contains(gateway.Finalizers, finalizer) {
		return result
	}
	entries, readErr := in.Routes.entriesFor(gateway)
	if err != nil || readErr != nil {
		return derive.Release[GatewayEdits]()
	}
	if e != nil && gateway.DeletionTimestamp == nil || len(entries) > 0 {
		result.Children.Finalizer = children.WithFinalizer(gateway, finalizer)
	} else {
		result.Children.Finalizer = children.WithoutFinalizer(gateway, finalizer)
	}
	for _, entry := range entries {
		if meta.IsStatusConditionTrue(entry.Conditions, accepted) {
			result.Children.attached++
		}
	}
	result.Children.parent = e
	if e != nil {
		result.Findings = findings(e.invalid, e.unrouted)
	}
	return result
}

// GatewayStatus is Programmed once the router is ready.
func GatewayStatus(gateway *gatewayv1.Gateway, outcome derive.Outcome[GatewayEdits], _ struct{}) (gatewayv1.GatewayStatus, bool) {
	status, e := *gateway.Status.DeepCopy(), outcome.Result.Children.parent
	if e == nil || gateway.DeletionTimestamp != nil {
		return status, false
	}
	setCondition(&status.Conditions, accepted, gateway, e.invalid)
	if e.invalid != nil {
		setCondition(&status.Conditions, programmed, gateway, &report.Finding{Reason: "Invalid", Message: e.invalid.String()})
		status.Listeners = nil
		return status, true
	}
	pending := e.unrouted
	if pending == nil && !netbird.IsReady(e.router.Status.Progress, e.router) {
		pending = &report.Finding{Reason: "Pending", Message: fmt.Sprintf("the NetworkRouter %s is not ready", e.router.Name)}
	}
	setCondition(&status.Conditions, programmed, gateway, pending)

	listener := gatewayv1.ListenerStatus{Name: gateway.Spec.Listeners[0].Name, AttachedRoutes: outcome.Result.Children.attached}
	if len(status.Listeners) == 1 {
		listener.Conditions = status.Listeners[0].Conditions
	}
	for _, kind := range []gatewayv1.Kind{httpKind, tcpKind} {
		listener.SupportedKinds = append(listener.SupportedKinds, gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: kind})
	}
	setCondition(&listener.Conditions, accepted, gateway, nil)
	setCondition(&listener.Conditions, resolvedRefs, gateway, nil)
	setCondition(&listener.Conditions, programmed, gateway, pending)
	status.Listeners = []gatewayv1.ListenerStatus{listener}
	return status, true
}
