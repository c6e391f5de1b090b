package gatewayservices

import (
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	inUseFinalizer = gatewayv1.GatewayClassFinalizerGatewaysExist
	// markPrefix, before its runtime namespace, is the further finalizer of a manager that watches only some
	// namespaces. Managers that share a class each see their own Gateways, and the last to let go releases it.
	markPrefix = "gateways.signalbox.dev/"
)

var gatewaysByClass = &read.Index[gatewayv1.Gateway]{Keys: func(gateway *gatewayv1.Gateway) []string {
	return []string{string(gateway.Spec.GatewayClassName)}
}}

// ClassInputs is what HoldClass reads.
type ClassInputs struct {
	Settings Settings
	Layout   layout.Settings
	Gateways read.Reader[gatewayv1.Gateway]
}

// ClassEdits is what a GatewayClass gets.
type ClassEdits struct {
	Finalizer []children.Edit[gatewayv1.GatewayClass]
}

// HoldClass keeps a class of ours for as long as a Gateway uses it, as the specification asks. Without it their ports would close.
func HoldClass(class *gatewayv1.GatewayClass, in ClassInputs) (result derive.Result[ClassEdits]) {
	if class.Spec.ControllerName != in.Layout.Controller() {
		return result
	}
	gateways, err := in.Gateways.Find(gatewaysByClass, "", class.Name)
	if err != nil {
		return result
	}
	var finalizers []string
	switch {
	case len(gateways) == 0:
		finalizers = in.released(class)
	case class.DeletionTimestamp == nil:
		finalizers = in.held(class)
	default:
		result.Findings.Add(report.Warnf("InUse", "", "this class stays for as long as Gateways use it, such as %s/%s", gateways[0].Namespace, gateways[0].Name).
			Fix("delete them, or move them to another class"))
		return result
	}
	if !slices.Equal(finalizers, class.Finalizers) {
		result.Children.Finalizer = []children.Edit[gatewayv1.GatewayClass]{{Of: class, Change: func(c *gatewayv1.GatewayClass) { c.Finalizers = finalizers }}}
	}
	return result
}

func (in ClassInputs) ownMark() string { return markPrefix + in.Layout.Namespace }

func (in ClassInputs) held(class *gatewayv1.GatewayClass) []string {
	wanted := []string{inUseFinalizer}
	if !in.Settings.Watched.All() {
		wanted = append(wanted, in.ownMark())
	}
	finalizers := slices.Clone(class.Finalizers)
	for _, one := range wanted {
		if !slices.Contains(finalizers, one) {
			finalizers = append(finalizers, one)
		}
	}
	return finalizers
}

func (in ClassInputs) released(class *gatewayv1.GatewayClass) []string {
	isMark := func(finalizer string) bool { return strings.HasPrefix(finalizer, markPrefix) }
	seesAll := in.Settings.Watched.All()
	finalizers := slices.DeleteFunc(slices.Clone(class.Finalizers), func(one string) bool { return one == in.ownMark() || seesAll && isMark(one) })
	mayRelease := seesAll || class.DeletionTimestamp != nil || slices.Contains(class.Finalizers, in.ownMark())
	if !mayRelease || slices.ContainsFunc(finalizers, isMark) {
		return finalizers
	}
	return slices.DeleteFunc(finalizers, func(one string) bool { return one == inUseFinalizer })
}
